"""How well another study's topics describe this one."""

import pandas as pd

from q2_lgtm.reports.page import Block, Details, Section, Table, rich
from q2_lgtm.reports.topics.names import Names
from q2_lgtm.reports.wording import percent
from q2_lgtm.results.topics.reference import ReferenceFit
from q2_lgtm.study.errors import counted

REFERENCE_METHODS = (
    "The topics were those of a reference study, and were held fixed. Features that the reference "
    "lacked were left out of the shares, and its features that this study lacked counted as absent."
)


def reference_finding(fit: ReferenceFit) -> str:
    explained = percent(fit.explained) if fit.explained > 0 else "none"
    return rich(
        "<b>The topics are another study's.</b> Beyond the mean profile, they explain {} of the "
        "variation in these samples, where as many topics of their own would explain {}.",
        explained,
        percent(max(fit.own_explained, 0)),
    )


def reference_section(fit: ReferenceFit, names: Names) -> Section:
    missing, new = fit.missing_features, fit.new_features
    topics = pd.DataFrame(
        {
            "Topic": fit.topics["topic"].map(names.long),
            "Name in the reference": fit.topics["topic"],
            "Missing here": fit.topics["missing"],
            "Distance to an own topic": fit.topics["distance"],
        }
    )
    blocks: list[Block] = [
        reference_finding(fit),
        "Own topics are fitted to these very samples, so expect them to do somewhat better. Both "
        f"figures are for the reference's {names.noun} alone. This study lacks "
        f"{counted(len(missing), 'feature')} of the reference, and has {len(new):,} that the "
        f"reference lacks, with {percent(new['abundance'].sum())} of its abundance.",
        Table(
            "reference-topics",
            topics,
            f"Missing is the part of a topic on {names.noun} that no sample has. The "
            "Jensen-Shannon distance to the nearest of this study's own topics is 0 for the same "
            "topic, and 1 for nothing in common.",
            {"Missing here": percent},
            fit.topics,
        ),
    ]
    if len(missing):
        shown = pd.DataFrame(
            {
                "Name": names.features(missing["feature"]),
                "Largest in": missing["topic"].map(names.short),
                "Part of that topic": missing["loading"],
            }
        )
        caption = "They count as absent. If they were only named otherwise, the shares are wrong."
        table = Table("missing-features", shown, caption, {"Part of that topic": percent}, missing)
        blocks.append(Details(f"The reference's {names.noun} that this study lacks", [table]))
    if len(new):
        shown = pd.DataFrame(
            {"Name": names.features(new["feature"]), "Mean abundance": new["abundance"]}
        )
        table = Table(
            "new-features", shown, "No topic has these.", {"Mean abundance": percent}, new
        )
        blocks.append(Details(f"This study's {names.noun} that the reference lacks", [table]))
    return Section("The reference topics", blocks)
