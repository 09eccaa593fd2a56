"""A sentence-embedding model on ONNX Runtime."""

from functools import cache, lru_cache
from pathlib import Path

from ground.model.errors import Invalid, Unavailable, needs_extra

with needs_extra("semantic"):
    import numpy as np
    import onnxruntime
    from tokenizers import Tokenizer, Truncation

TOKENIZER = "tokenizer.json"
# Where a model keeps its weights. A quantised one is smaller and faster, and ranks as well.
WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
MAX_TOKENS = 256
CACHED_TEXTS = 10_000  # a crawl indexes each table more than once


class SentenceModel:
    """May be shared by threads."""

    def __init__(self, tokenizer: Path, weights: Path) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # one short text gains little from more
        try:
            loaded = Tokenizer.from_file(str(tokenizer))
            loaded.padding, loaded.truncation = None, Truncation(max_length=MAX_TOKENS)
            self._tokenizer = loaded.compile()
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        except Exception as error:  # neither library has a root error of its own
            raise Invalid(f"Cannot load the search model in {tokenizer.parent}: {error}") from None
        self._inputs = [each.name for each in self._session.get_inputs()]
        self.embed = lru_cache(CACHED_TEXTS)(self._embed)

    def _embed(self, text: str) -> bytes:
        """The mean of the tokens' vectors, as signed bytes. Only its direction matters.

        Texts are never batched, since a quantised model's answer depends on the rest of a batch.
        """
        tokens = self._tokenizer.encode(text.encode(errors="replace").decode())
        given = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        feed = {name: np.array([given[name]], np.int64) for name in self._inputs}
        vector = np.atleast_2d(self._session.run(None, feed)[0][0]).mean(axis=0)
        return bytes(np.rint(vector * 127 / np.abs(vector).max()).astype(np.int8).tobytes())


@cache
def load_model(model: Path | str) -> SentenceModel:
    """From a folder, or by its name on the Hugging Face Hub. Raises Invalid or Unavailable."""
    folder = model if isinstance(model, Path) else _downloaded(model)
    weights = next((folder / name for name in WEIGHTS if (folder / name).is_file()), None)
    if weights is None or not (folder / TOKENIZER).is_file():
        raise Invalid(f"The search model {model} needs a {TOKENIZER} and a model.onnx.")
    return SentenceModel(folder / TOKENIZER, weights)


def _downloaded(name: str) -> Path:
    """The model's folder in the hub's cache. Once it is there, the hub is not asked again."""
    with needs_extra("semantic"):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        cached = [try_to_load_from_cache(name, file) for file in (TOKENIZER, *WEIGHTS)]
        if isinstance(cached[0], str) and any(isinstance(path, str) for path in cached[1:]):
            return Path(cached[0]).parent
        folder = Path(hf_hub_download(name, TOKENIZER)).parent
        for file in WEIGHTS:
            try:
                hf_hub_download(name, file)
                break
            except RemoteEntryNotFoundError:
                continue
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        raise Unavailable(
            f"Cannot download the search model {name}: {str(error).splitlines()[0]:.200} "
            "Check `model` under [search] in the settings, or name a folder there."
        ) from error
    return folder
