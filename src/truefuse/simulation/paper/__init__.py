"""The experiments of Long and Zhang (2024), doi:10.32604/cmc.2024.052082, and its claims."""
