"""Put a checkpoint on the best device, whole or not at all."""

from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from prm_judge import PrmJudgeError
from prm_judge_runner_local.devices import refuse_unusable_gpu


def load_model(folder: Path, gpu_count: int, dtype: str) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    refuse_unusable_gpu(torch)
    device, has_bfloat16 = _best_device()
    if dtype == "auto":
        dtype = "bfloat16" if has_bfloat16 else "float32"
    remedy = "Download the checkpoint again, with all its safetensors files."
    try:
        loaded: Any = transformers.AutoModelForImageTextToText.from_pretrained(
            folder,
            dtype=getattr(torch, dtype),
            device_map="balanced" if device == "cuda" and gpu_count > 1 else device,
            use_safetensors=True,  # other files are not in the checkpoint's fingerprint
            ignore_mismatched_sizes=True,  # so that they are reported below, by name
            output_loading_info=True,
        )
    except (OSError, SafetensorError) as error:
        raise PrmJudgeError(f"Can't read the weights in {folder} ({error}). {remedy}") from None
    except torch.OutOfMemoryError:
        raise PrmJudgeError(
            "The weights do not fit on the GPU. Free it, or spread them over several with --gpus "
            "and --tensor-parallel-size."
        ) from None
    model, report = loaded
    if lacking := sorted({*report["missing_keys"], *(m[0] for m in report["mismatched_keys"])}):
        raise PrmJudgeError(
            f"{folder} lacks {len(lacking)} of the weights that its config.json describes, such "
            f"as {lacking[0]}. {remedy}"
        )
    if getattr(model.config.text_config, "use_sliding_window", False):
        raise PrmJudgeError(f"{folder} uses sliding-window attention. Serve it: --dopamine-url.")
    return model.eval()


def _best_device() -> tuple[str, bool]:
    """The device, and whether it computes in bfloat16 natively."""
    if torch.cuda.is_available():
        return "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
    if torch.backends.mps.is_available():
        return "mps", torch.backends.mps.is_macos_or_newer(14, 0)
    features = torch.cpu.get_capabilities()
    return "cpu", any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
