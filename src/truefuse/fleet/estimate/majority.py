"""Whether most nodes follow one model. If they do not, nobody can say which are right."""

import numpy as np
from scipy.spatial.distance import cdist

from truefuse.common.arrays import Floats
from truefuse.common.order_statistics import (
    MAD_TO_DEVIATION,
    lower_median,
    rows_by_group,
    sample_rows,
    upper_median,
)
from truefuse.common.text import amount
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.fleet.estimate.scaling import Scaling, refine
from truefuse.readings.reading import Log

MOST_NODES = 100
ROWS_EACH = 400


def disagreement(log: Log, scaling: Scaling, predicted: Floats) -> str | None:
    """The reason, if no majority of the nodes with enough rows agrees.

    Each node gets a model of its own. A majority agrees if their models lie within the noise of
    each other, or are an even scatter that is small beside the signal, as calibrations are.
    """
    by_node = rows_by_group(log.node, len(log.names))
    nodes = [rows for rows in by_node if len(rows) >= DEFAULTS.least_rows]
    if (count := len(nodes)) < 2:
        return None
    if count > MOST_NODES:
        nodes = [nodes[i] for i in sample_rows(count, MOST_NODES)]
    models, noises = [], []
    for rows in nodes:
        rows = rows[sample_rows(len(rows), ROWS_EACH)]
        u, residuals = log.u[rows] @ scaling.basis, log.y[rows] - predicted[rows]
        # The ridge keeps a node to the common model in directions that its rows do not explore.
        model = refine(u, residuals, np.zeros(u.shape[1]), rounds=6, ridge=0.01)
        models.append(model)
        noises.append(MAD_TO_DEVIATION * upper_median(np.abs(residuals - u @ model)))
    distances = np.sort(cdist(models, models), axis=1)
    # From a sample of the nodes, only a clear majority counts as one.
    needed = len(nodes) // 2 if count == len(nodes) else int(0.6 * len(nodes))
    reach = float(distances[:, needed].min())
    # How tight the clusters of nodes are, if there are two and if there are three.
    halves, thirds = (
        upper_median(distances[:, max(int(share * len(nodes)) - 1, 0)])
        for share in ((0.5, 0.34) if count < 20 else (0.4, 0.25))
    )
    noise = max(lower_median(np.array(noises)), scaling.resolution)
    signal = float(np.std(predicted[sample_rows(len(predicted), 2000)]))
    clustered = reach > 1.5 * noise and (reach > 3 * halves or reach > 10 * thirds > 0)
    scattered = reach > 3 * noise and reach > 0.5 * signal > 0
    if not (clustered or scattered):
        return None
    return (
        f"no majority agrees: the nodes follow different models, about {amount(reach)} apart "
        f"where their noise is {amount(noise)}"
    )
