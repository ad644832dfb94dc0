"""Pretrained models from Hugging Face, with inputs of 1,024 tokens or as many as each takes."""

from typing import Any, NamedTuple

import torch
import transformers

TEXT = "The nautilus adds one chamber at a time to its shell, and each is a little larger than the last. "


class Model(NamedTuple):
    repository: str
    head: str
    tokens: int

    def load(self) -> Any:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        return getattr(transformers, self.head).from_pretrained(self.repository, dtype=torch.float32).eval()

    def inputs(self, tokens: int | None = None) -> dict[str, Any]:
        if self.head == "AutoModelForImageClassification":
            return {"pixel_values": torch.rand(1, 3, 224, 224, generator=torch.Generator().manual_seed(0)) * 2 - 1}
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(self.repository)
        encoded = tokenizer(TEXT * 60, truncation=True, max_length=tokens or self.tokens, return_tensors="pt")
        return {"input_ids": encoded["input_ids"]} | ({"use_cache": False} if self.generates else {})

    @property
    def generates(self) -> bool:
        return self.head == "AutoModelForCausalLM"


MODELS = {
    "GPT-2": Model("openai-community/gpt2", "AutoModelForCausalLM", 1024),
    "BERT": Model("google-bert/bert-base-uncased", "AutoModelForMaskedLM", 512),
    "ViT": Model("google/vit-base-patch16-224", "AutoModelForImageClassification", 197),
    "SmolLM2": Model("HuggingFaceTB/SmolLM2-135M-Instruct", "AutoModelForCausalLM", 1024),
}
