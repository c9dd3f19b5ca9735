"""`estimate_power`, which gives a table and its page."""

from q2_lgtm.plugin.settings_objects import as_arguments
from q2_lgtm.plugin.study_parameters import StudyParameters
from q2_lgtm.results.power import PowerSettings


def estimate_power(
    ctx,
    table,
    metadata,
    design: StudyParameters,
    settings: PowerSettings,
    num_partitions=1,
    n_threads=1,
):
    simulate = ctx.get_action("lgtm", "_simulate_power")
    given = {"table": table, "metadata": metadata, **as_arguments(design, settings)}
    tasks = [
        simulate(**given, partition=number, num_partitions=num_partitions, n_threads=n_threads)
        for number in range(num_partitions)
    ]
    power = tasks[0].power
    if num_partitions > 1:
        # Older frameworks refuse a list that mixes recycled results with running ones.
        (power,) = ctx.get_action("lgtm", "_join_power")(
            parts=[task.power.result() for task in tasks]
        )
    (report,) = ctx.get_action("lgtm", "_view_power")(power=power)
    return power, report
