"""Normalises and parses a resource's properties once, however often its type asks for them."""

from stoker.model.values import JsonObject, spell_unknown
from stoker.plugin import Properties

_KEPT = 512  # More than the resources that are usually between their intent and their result.


class PropertyForms:
    __slots__ = ("_normalised", "_parsed", "given", "model")

    def __init__(self, model: type[Properties], given: JsonObject) -> None:
        self.model, self.given = model, given
        self._normalised: JsonObject | None = None
        self._parsed: Properties | None = None

    @property
    def normalised(self) -> JsonObject:
        if self._normalised is None:
            self._normalised = self.model.normalised(self.given)
        return self._normalised

    @property
    def parsed(self) -> Properties:
        if self._parsed is None:
            self._parsed = self.model.from_stored(spell_unknown(self.given))
        return self._parsed


class RecentForms:
    """A map of properties is replaced and never changed, so its identity stands for its content."""

    def __init__(self) -> None:
        self._kept: dict[int, PropertyForms] = {}

    def of(self, model: type[Properties], given: JsonObject) -> PropertyForms:
        forms = self._kept.get(id(given))
        if forms is None or forms.model is not model:
            if len(self._kept) >= _KEPT:
                self._kept = dict(list(self._kept.items())[_KEPT // 2 :])
            forms = self._kept[id(given)] = PropertyForms(model, given)
        return forms
