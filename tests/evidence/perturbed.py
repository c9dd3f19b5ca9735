"""Studies in which a drug lets one taxon take over for a while."""

import biom
import numpy as np
import pandas as pd
from scipy.special import softmax

from q2_lgtm.study import Columns, read_study

N_VISITS, ONSET = 20, 6
PULSE = [0.4, 0.8, 0.5, 0.3, 0]  # the share that it takes at each visit; the last one stays


def perturbed(n=8, course=PULSE, stagger=0, n_controls=0, drift=0.0, seed=0, onset=ONSET):
    """Shares and metadata. `drug` is on for three visits, which `phase` and `event` say too."""
    rng = np.random.default_rng(seed)
    subjects, times = np.divmod(np.arange((n + n_controls) * N_VISITS), N_VISITS)
    onsets = np.where(subjects < n, onset + subjects % (stagger + 1), np.nan)
    since = np.nan_to_num(times - onsets, nan=-1).astype(int)
    logits = rng.normal(size=(subjects.max() + 1, 30))[subjects]
    logits += rng.normal(0, 0.3, logits.shape) + drift * np.outer(times, rng.normal(size=30))
    taken = np.where(since < 0, 0, np.array(course)[since.clip(0, len(course) - 1)])
    shares = softmax(logits, axis=1) * (1 - taken[:, None])
    shares[:, 0] += taken
    phase = np.select([since < 0, since < 3], ["start", "drug"], "end")
    metadata = pd.DataFrame(
        {"subject": subjects, "day": times, "phase": phase, "event": onsets, "cage": subjects // 2}
    )
    metadata["drug"], metadata["dose"] = np.where(phase == "drug", "on", "off"), 0.0
    metadata.loc[phase == "drug", "dose"] = 10.0 + since[phase == "drug"]
    metadata = metadata.rename("s{:04}".format)
    return pd.DataFrame(shares, metadata.index).rename(columns="taxon{}".format), metadata


def as_study(shares, metadata, name="drug", cluster=None):
    table = biom.Table(shares.to_numpy().T, list(shares), list(shares.index))
    role = "events" if name == "event" else "covariates"
    return read_study(
        table, metadata, Columns("day", "subject", cluster=cluster, **{role: (name,)})
    )
