"""A recipe being edited. It lives in the page's URL, so sharing and the Back button work."""

import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec import structs

from ground.model.errors import Invalid, LimitExceeded

if TYPE_CHECKING:
    from ground.wrangling import Recipe
    from ground.wrangling.steps import Step

LONGEST_PACKED = 6000  # the server takes URLs of 8,190 bytes; this is well over a hundred steps
LONGEST_TEXT = 1 << 20


@dataclass(frozen=True, slots=True)
class RecipeDraft:
    """Of the steps of `whole`, the first `done` apply. The rest were undone, and can be redone."""

    whole: "Recipe"
    done: int

    @classmethod
    def of(cls, recipe: "Recipe") -> "RecipeDraft":
        return cls(recipe, len(recipe.steps))

    @classmethod
    def unpacked(cls, packed: str | None) -> "RecipeDraft":
        """Raises Invalid unless `packed` is as `parameters` gave it."""
        from ground.wrangling import Recipe

        inflater = zlib.decompressobj()
        try:
            text = inflater.decompress(urlsafe_b64decode(packed or ""), LONGEST_TEXT).decode()
        except (ValueError, zlib.error):
            text = ""
        if packed and not (text and inflater.eof):
            raise Invalid("The steps in this link are damaged. It may have been cut short.")
        return cls.of(Recipe.parse(text))

    @property
    def recipe(self) -> "Recipe":
        return type(self.whole)(self.whole.steps[: self.done])

    def then(self, *steps: "Step") -> "RecipeDraft":
        return self.of(self.recipe.then(*steps))

    def with_example(self, text: str, fields: tuple[str, ...]) -> "RecipeDraft":
        """With one more example in the last step, which must be a split by example."""
        from ground.wrangling.steps import Split

        *earlier, last = self.recipe.steps
        assert isinstance(last, Split)
        taught = structs.replace(last, examples={**last.examples, text: fields})
        return self.of(type(self.whole)((*earlier, taught)))

    def without(self, number: int) -> "RecipeDraft":
        return RecipeDraft(self.whole.undo(number), self.done - (number <= self.done))

    def summaries(self) -> list[tuple[str, str]]:
        """Each step's verb, and its settings."""
        from ground.wrangling.recipe import step_summary

        return [
            (step.verb, step_summary(step).removeprefix(step.verb)) for step in self.whole.steps
        ]

    def parameters(self) -> dict[str, str | int | None]:
        """The draft as parameters of a URL. Raises LimitExceeded if it would not fit in one."""
        packed = urlsafe_b64encode(zlib.compress(str(self.whole).encode())).decode()
        if len(packed) > LONGEST_PACKED:
            raise LimitExceeded(
                f"A page holds a recipe of up to {LONGEST_PACKED:,} characters, compressed. "
                "Go on in its file."
            )
        undone = self.done < len(self.whole.steps)
        return {
            "steps": packed if self.whole.steps else None,
            "done": self.done if undone else None,
        }
