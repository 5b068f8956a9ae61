"""Random sentences of a small grammar, for differential tests of the rule languages."""

import re


def sentence(chance, kind, forms, leaves, depth):
    """A form or a leaf of that kind, in which each `{kind}` is expanded in turn."""
    options = forms[kind] if depth > 0 and kind in forms else leaves[kind]

    def expand(hole):
        return sentence(chance, hole[1], forms, leaves, depth - chance.choice((1, 1, 2)))

    return re.sub(r"\{([a-z]+)\}", expand, chance.choice(options))
