"""A tiny checkpoint with random weights, of transformers' real classes, for each encoder family."""

import torch
import transformers as tf

SIZES = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
SIZES |= {"intermediate_size": 16}
_SPEECH = SIZES | {"conv_dim": [16] * 7, "num_conv_pos_embedding_groups": 2}
_SEW = _SPEECH | {"conv_kernel": [10, 3, 3, 3, 3, 2, 2], "conv_stride": [5, 2, 2, 2, 2, 2, 2]}
_PARAKEET = SIZES | {"subsampling_conv_channels": 8}
_TRANSDUCER = {"encoder_config": _PARAKEET, "vocab_size": 9, "blank_token_id": 8}
_TRANSDUCER |= {"decoder_hidden_size": 4}
_CLAP = {"depths": [1] * 4, "num_attention_heads": [1] * 4, "enable_fusion": True}
_CLAP |= {"patch_embeds_hidden_size": 8, "hidden_size": 64}
_VIT = SIZES | {"image_size": 32, "patch_size": 8}
_STAGES = {"hidden_sizes": [8, 16, 16], "depths": [1, 1, 1]}
_SWIN = {"image_size": 64, "embed_dim": 8, "depths": [1, 1, 1], "num_heads": [1, 1, 1]}
_SWIN |= {"window_size": 4}
_PYRAMID = {"hidden_sizes": [8] * 4, "depths": [1] * 4, "num_attention_heads": [1] * 4}
_MOBILE = {"depth_multiplier": 0.25, "initializer_range": 0.2}

_WAVES, _PARAKEET_MEL = tf.Wav2Vec2FeatureExtractor, tf.ParakeetFeatureExtractor
# For each model type: its settings, and what makes its feature extractor.
AUDIO = {
    "whisper": (
        {"d_model": 16, "encoder_layers": 3, "decoder_layers": 1, "vocab_size": 52_000}
        | {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
        | {"encoder_ffn_dim": 8, "decoder_ffn_dim": 8},
        tf.WhisperFeatureExtractor,
    ),
    **dict.fromkeys(
        ["wav2vec2", "wav2vec2-conformer", "hubert", "wavlm", "data2vec-audio"], (_SPEECH, _WAVES)
    ),
    **dict.fromkeys(["unispeech", "unispeech-sat"], (_SPEECH, _WAVES)),
    **dict.fromkeys(["sew", "sew-d"], (_SEW, _WAVES)),
    "wav2vec2-bert": (SIZES, tf.SeamlessM4TFeatureExtractor),
    "parakeet_encoder": (_PARAKEET, _PARAKEET_MEL),
    "parakeet_ctc": ({"encoder_config": _PARAKEET}, _PARAKEET_MEL),
    **dict.fromkeys(["parakeet_rnnt", "parakeet_tdt"], (_TRANSDUCER, _PARAKEET_MEL)),
    "encodec": (
        {"hidden_size": 8, "num_filters": 2, "codebook_size": 64, "num_lstm_layers": 1},
        tf.EncodecFeatureExtractor,
    ),
    "audio-spectrogram-transformer": (
        SIZES | {"max_length": 400},
        lambda: tf.ASTFeatureExtractor(max_length=400),
    ),
    "clap": (
        {"text_config": SIZES | {"vocab_size": 9}, "audio_config": _CLAP},
        tf.ClapFeatureExtractor,
    ),
    "clap_audio_model": (
        _CLAP | {"enable_fusion": False},
        lambda: tf.ClapFeatureExtractor(truncation="rand_trunc"),
    ),
}
IMAGE = {
    "resnet": _STAGES | {"embedding_size": 4, "layer_type": "basic"},
    "bit": _STAGES | {"hidden_sizes": [32] * 3, "embedding_size": 8, "num_groups": 2},
    "regnet": _STAGES | {"embedding_size": 4, "groups_width": 8},
    **dict.fromkeys(["convnext", "convnextv2"], _STAGES | {"num_stages": 3}),
    "dinov3_convnext": _STAGES,
    "cvt": {"embed_dim": [8] * 3, "num_heads": [1] * 3, "depth": [1, 2, 3]},
    "efficientnet": {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128}
    | {"initializer_range": 0.4},
    **dict.fromkeys(["mobilenet_v1", "mobilenet_v2"], _MOBILE),
    "mobilevit": {"image_size": 64, "hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7}
    | {"initializer_range": 0.2},
    "mobilevitv2": {"width_multiplier": 0.125, "n_attn_blocks": [1] * 3, "initializer_range": 0.2},
    **dict.fromkeys(["vit", "vit_msn", "vit_mae", "beit", "deit", "data2vec-vision"], _VIT),
    **dict.fromkeys(["dinov2", "dinov2_with_registers", "ijepa"], _VIT),
    **dict.fromkeys(["clip_vision_model", "siglip_vision_model"], _VIT),
    "dinov3_vit": _VIT | {"num_register_tokens": 4},
    "levit": {"hidden_sizes": [16] * 3, "num_attention_heads": [1] * 3, "depths": [1] * 3},
    "segformer": _PYRAMID,
    **dict.fromkeys(["swin", "swinv2"], _SWIN),
}


def save_tiny_encoder(model_type, folder, **changes):
    """Return the model, and its feature extractor or None."""
    settings, new_extractor = AUDIO.get(model_type) or (IMAGE[model_type], lambda: None)
    config = tf.AutoConfig.for_model(model_type, **settings | changes)
    torch.manual_seed(0)
    is_clap_audio = model_type == "clap_audio_model"
    model = (tf.ClapAudioModelWithProjection if is_clap_audio else tf.AutoModel.from_config)(config)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):  # as they begin, they change nothing
            module.running_mean.normal_(0, 0.1)
            module.running_var.uniform_(0.5, 2)
    extractor = new_extractor()
    for part in filter(None, (model, extractor)):
        part.save_pretrained(folder)
    return model.eval(), extractor
