"""The short names of GPU models, which nodes carry as a label."""

import re

_BRANDS = {"nvidia", "tesla", "geforce", "quadro", "grid"}
_VARIANTS = {"ti", "super", "ada"}


def short_model(name: str) -> str:
    """Gives "h100" for "NVIDIA H100 80GB HBM3", and "rtx3080ti" for "NVIDIA GeForce RTX 3080 Ti"."""
    words = [word for word in re.findall(r"[a-z0-9]+", name.lower()) if word not in _BRANDS]
    for position, word in enumerate(words):
        if not word.isalpha():
            series = words[:position] if word.isdigit() else []
            return "".join([*series, word, *(later for later in words[position:] if later in _VARIANTS)])
    return "".join(words)
