"""The shape of a policy."""

from dataclasses import field
from typing import Literal

from rlzoo.networks.layers import ActivationName, Init
from rlzoo.schema import Count, Positive, settings

Conv = tuple[Count, Count, Count]  # filters, kernel, stride


@settings
class NetworkConfig:
    """An encoder for each entry of the observation, then the core, then a policy tower and a value tower."""

    # The filters, kernel and stride of each convolution.
    convs: list[Conv] = field(default_factory=lambda: [(32, 8, 4), (64, 4, 2), (64, 3, 1)])
    small_convs: list[Conv] = field(
        default_factory=lambda: [(16, 3, 1), (32, 3, 1)]
    )  # those for images too small for `convs`
    pad_images: bool = True  # repeat an image's last rows and columns until the strides fit, so that every pixel counts
    # A padded trunk in place of the convolutions, where `plain` is `convs`. It takes any Box of three axes as an image.
    padded_trunk: Literal["plain", "towers", "hybrid_towers", "text", "impala"] | None = None
    image_layers: list[Count] = field(default_factory=lambda: [512])  # dense layers after the convolutions
    pixel_scale: Positive = 1 / 255  # what uint8 images are multiplied by, unless they are normalised
    pixel_shift: float = 0.0  # what is added to those images after scaling
    embedding: Count | None = None  # the width of a linear map on each categorical entry; null leaves it one-hot
    vector_layers: list[Count] = field(default_factory=list)  # dense layers on the entries that are not images
    predictor_summary: Literal["rows", "columns"] | None = None  # add a summary of RND's predictor to the features
    joint_layers: list[Count] = field(default_factory=list)  # dense layers on all the features together
    core: Literal["none", "lstm", "gru"] = "none"  # the recurrent layer
    core_size: Count = 256  # the width of the recurrent layer
    critic_keys: list[str] = field(default_factory=list)  # entries that only the value sees, joined after the core
    separate: bool = False  # give the value an encoder and a core of its own
    towers: list[Count] = field(default_factory=list)  # dense layers that policy and value each have to themselves
    residual_towers: bool = False  # make each tower one residual layer

    activation: ActivationName = "relu"  # the activation of convolutions and dense layers
    # The activation of `image_layers`; null is `activation`.
    image_layer_activation: ActivationName | Literal["maxout"] | None = None
    tower_activation: ActivationName | None = None  # the activation of the towers; null is `activation`
    init: Init = "orthogonal"  # how hidden weights start
    conv_init: Init | None = None  # how the convolutions' weights start; null is `init`
    policy_gain: Positive = 0.01  # the size of the first weights of the policy's last layer
    value_gain: Positive = 1.0  # the size of the first weights of the value's last layer

    raw_encoder: bool = False  # use `make_encoder`'s module as it is: not normalised, and not for a separate critic
    action_mask: str | None = None  # the entry of the observation that is 0 for each choice which is not allowed
    continuous: Literal["gaussian", "beta"] = "gaussian"  # the distribution of continuous actions; Beta needs bounds
    log_std: float = 0.0  # the logarithm of the deviation that Gaussian actions start with
    predict_std: bool = False  # let a Gaussian's deviation depend on the observation
    nonnegative_entropy: bool = False  # floor each continuous component's entropy at 0

    def __post_init__(self) -> None:
        if self.continuous == "beta" and (self.predict_std or self.nonnegative_entropy):
            raise ValueError("predict_std and nonnegative_entropy are for Gaussian actions, not continuous=beta")
