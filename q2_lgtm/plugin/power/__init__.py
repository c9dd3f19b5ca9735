"""Planning a study from a pilot."""

from q2_types.feature_table import FeatureTable, Frequency, RelativeFrequency
from qiime2.plugin import Choices, Float, Int, List, Plugin, Range, SemanticType, Str

from q2_lgtm.plugin.features import PARAMETERS as FEATURE_PARAMETERS
from q2_lgtm.plugin.formats import ResultDirFmt, register_result
from q2_lgtm.plugin.parameters import RUN, Described, register_action
from q2_lgtm.plugin.power import examples, methods, pipelines
from q2_lgtm.plugin.study_parameters import STUDY
from q2_lgtm.plugin.topics import REPORT
from q2_lgtm.results import power

StudyPower = SemanticType("StudyPower")


class StudyPowerDirFmt(ResultDirFmt):
    holds = power.StudyPower


_POWER: Described = {
    "power": (StudyPower, "A row per planned study: its chance of finding a changed taxon.")
}
_INPUTS: Described = {
    **_POWER,
    "table": (
        FeatureTable[Frequency | RelativeFrequency],
        "The pilot: untreated subjects like the planned ones, sampled as often and as deeply.",
    ),
    "parts": (List[StudyPower], "The results of the partitions."),
}
_PARAMETERS: Described = {
    # A pilot's own covariates play no part in the planned study.
    **{name: each for name, each in STUDY.items() if name not in ("covariates", "categorical")},
    **RUN,
    "planned_design": (
        Str % Choices("two-arms", "two-groups", "before-after"),
        "`two-arms`: half of the subjects are treated after the first visit, and the arms' changes "
        "are compared. `two-groups`: two halves differ throughout. `before-after`: all subjects "
        "are treated after the first visit.",
    ),
    "n_subjects": (
        List[Int % Range(4, 5000, inclusive_end=True)],
        "Numbers of subjects to try, in all arms together. By default 10, 20, 40, 60, 100 and 160.",
    ),
    "n_visits": (
        List[Int % Range(2, None)],
        "Numbers of visits to try, counting the first, and no more than the pilot has. By default "
        "2 and 4.",
    ),
    "fold_changes": (
        List[Float % Range(0, None, inclusive_start=False)],
        "Effects to try, as ratios of abundance: 2 doubles a taxon and 0.5 halves it. By default 2 "
        "and 4.",
    ),
    "features": (
        List[Str],
        "IDs of the features that change. By default each simulated study draws typical ones: "
        "those found in half of the pilot's samples or more.",
    ),
    "n_changed": (
        Int % Range(1, None),
        "How many typical features change, if no `features` are named.",
    ),
    "min_prevalence": FEATURE_PARAMETERS["min_prevalence"],
    "n_simulations": (
        Int % Range(10, 100_000, inclusive_end=True),
        "Simulated studies behind each power. Four times as many halve its interval.",
    ),
    "num_partitions": (
        Int % Range(1, 1000, inclusive_end=True),
        "Parts for `--parallel` to run at once, of use up to one for each planned study. The "
        "result is the same.",
    ),
    "partition": FEATURE_PARAMETERS["partition"],
}


def register(plugin: Plugin) -> None:
    plugin.register_semantic_types(StudyPower)
    register_result(
        plugin, StudyPower, StudyPowerDirFmt, "The power of planned studies of several sizes."
    )
    register_action(
        plugin.pipelines,
        pipelines.estimate_power,
        inputs=_INPUTS,
        parameters=_PARAMETERS,
        outputs=_POWER | REPORT,
        name="Plan how many subjects and visits a study needs",
        description="Simulate studies from a pilot, with a fold change planted in some taxa, and "
        "test them as `score-features` will. Give the pilot's table, metadata, `state_column` and "
        "`individual_id_column`, the `planned_design` and the `fold_changes`. `n_subjects` and "
        "`n_visits` are the sizes to try. Leave the rest alone.",
        cites=("fdr",),
        examples={"plan_a_trial": examples.estimate_power},
    )

    description = "A step of `estimate-power`."
    for function, name in (
        (methods._simulate_power, "Simulate planned studies"),
        (methods._join_power, "Join simulated studies"),
    ):
        register_action(
            plugin.methods,
            function,
            inputs=_INPUTS,
            parameters=_PARAMETERS,
            outputs=_POWER,
            name=name,
            description=description,
        )
    register_action(
        plugin.visualizers,
        methods._view_power,
        inputs=_INPUTS,
        parameters=_PARAMETERS,
        name="Draw power",
        description=description,
    )
