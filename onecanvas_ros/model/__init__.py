"""Checkpoints and Qwen3-VL. `hub` and `checkpoint` import no PyTorch, so they answer quickly."""
