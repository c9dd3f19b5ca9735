"""torch's fused Adam. Its optimizer class would import the compiler, which takes seconds."""

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """Adam (Kingma and Ba 2015), which updates the `parameters` that it is given."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self._parameters = parameters
        self._state = {
            "exp_avgs": [torch.zeros_like(parameter) for parameter in parameters],
            "exp_avg_sqs": [torch.zeros_like(parameter) for parameter in parameters],
            "max_exp_avg_sqs": [],
            "state_steps": [parameter.new_zeros(()) for parameter in parameters],
        }

    def update_parameters(self, gradients: list[Tensor], rate: float) -> None:
        adam(
            self._parameters,
            [each.contiguous() for each in gradients],
            **self._state,
            fused=True,
            amsgrad=False,
            beta1=0.7,  # the usual 0.9 and 0.999 would remember more steps than training has
            beta2=0.8,
            lr=rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )
