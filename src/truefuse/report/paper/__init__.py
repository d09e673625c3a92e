"""What `reproduce` shows: the paper's figures, where its method stops working, and the claims."""
