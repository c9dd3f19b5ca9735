"""The GP that effects are read from, where the model's own would misstate them."""

from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.additive_gp import AdditiveGP
from q2_lgtm.topics.gp.components import build_components
from q2_lgtm.topics.gp.fitting import new_additive_gp


def additive_gp(model: TopicModel) -> AdditiveGP:
    """The model's own GP, or one fitted to its shares: under `average` mixing, and for a stored
    model in which a curve over time can take up a covariate's effect."""
    gp, visits = model.gp, model.study.visits
    components = build_components(visits, "additive", model.settings.subject_curves)
    own, wanted = ([(x.kind, x.width) for x in each] for each in (gp.components, components))
    if gp.mixing == "additive" and own == wanted:
        return gp
    return new_additive_gp(visits, components, gp.kernel, model.shares)


def described_gp(model: TopicModel) -> AdditiveGP:
    """For curves and Sobol' indices, which under `average` mixing stay as published."""
    return model.gp if model.gp.mixing == "average" else additive_gp(model)
