"""The plain way to score: every window as a whole prompt, through transformers' own forward."""

import numpy as np
import torch


@torch.inference_mode()
def plain_scores(model, task, frames, windows):
    """(window, frame, progress and success) for resized frames, with all windows as one batch."""
    backbone, tokenizer = model.backbone, model.tokenizer
    height, width = frames[0].shape[:2]
    image = f"<|vision_start|>{'<|image_pad|>' * (height * width // 1024)}<|vision_end|>"
    pictures = "".join(f"Picture {k + 1}: {image}<|prog_token|>" for k in range(len(windows[0])))
    text = f"<|im_start|>user\n{model.template.replace('{task}', task)}{pictures}<|im_end|>\n"
    ids = torch.tensor([tokenizer.encode(text)] * len(windows), device=backbone.device)
    patches = {frame: _patches(frames[frame]) for frame in set().union(*windows)}
    images = [patches[frame] for window in windows for frame in window]
    hidden = backbone(
        input_ids=ids,
        pixel_values=torch.cat([image.to(ids.device) for image in images]),
        image_grid_thw=ids.new_tensor([[1, height // 16, width // 16]] * len(images)),
        mm_token_type_ids=(ids == backbone.config.image_token_id).int(),
        use_cache=False,
    ).last_hidden_state[:, ids[0] == tokenizer.convert_tokens_to_ids("<|prog_token|>")]
    bins = model.progress_head(hidden).float().softmax(-1).cpu().numpy()
    success = model.success_head(hidden).float().sigmoid().cpu().numpy()
    return np.stack([bins @ (np.arange(10) / 9), success[..., 0]], axis=-1)


def _patches(frame):
    video = np.stack([frame, frame]).transpose(3, 0, 1, 2).astype(np.float32) / 127.5 - 1
    rows = [
        video[:, :, top + y : top + y + 16, left + x : left + x + 16].ravel()
        for top in range(0, frame.shape[0], 32)
        for left in range(0, frame.shape[1], 32)
        for y in (0, 16)
        for x in (0, 16)
    ]
    return torch.from_numpy(np.stack(rows))
