"""What looks like personal data, by a field's name or by its values."""

import ipaddress
import re
from collections.abc import Callable, Sequence

_WORD = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[^\W\d_][^\W\dA-Z_]*")

# Each phrase is matched against a name's last words, as `email_verified` is about something else.
_PHRASES = {
    "an e-mail address": "email, e mail, mail, emails, email address, emailaddress",
    "a phone number": "phone, telephone, tel, fax, msisdn, mobile, phonenumber",
    "a person's name": "firstname, lastname, fullname, surname, forename, nickname, username, cardholder",
    "a postal address": "address, street, address line, postcode, postal code, zip, zip code, zipcode",
    "a date of birth": "dob, birthday, birthdate, birth date, date of birth",
    "an IP address": "ip, ip address, ip addr, ipv, remote addr",
    "a device's address": "mac address, imei",
    "a position": "latitude, longitude, lat, lon, lng",
    "a personal number": "ssn, social security, national id, tax id, passport, drivers license",
    "a bank or card detail": "iban, pan, card number, credit card, card last, account number, cvv, cvc",
    "a secret": "password, passwd, secret, access token, api key",
    "a sensitive trait": "gender, sex, ethnicity, race, religion, nationality, salary, diagnosis",
}
_ENDINGS = {
    tuple(phrase.split()): sort for sort, phrases in _PHRASES.items() for phrase in phrases.split(", ")
}
_PEOPLE = frozenset(
    "customer user person contact employee patient member recipient sender holder owner author buyer "  # noqa: SIM905
    "guest driver passenger student client account billing shipping assignee agent manager profile".split()
)
_PARTS_OF_NAMES = frozenset(
    {"first", "last", "full", "middle", "given", "family", "maiden", "display", "legal"}
)
_FILLER = frozenset(
    {"number", "no", "nr", "raw", "value", "text"}
    | {"home", "work", "primary", "secondary", "alt", "private"}
)

_EMAIL = re.compile(r"[^\s@]@[^\s@.]+\.[^\W\d_]{2}")
_PHONE = re.compile(r"\+\d[\d ()./-]{6,18}\d|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}")
_SSN = re.compile(r"\d{3}-\d\d-\d{4}")
_IBAN = re.compile(r"[A-Z]{2}\d\d[A-Z\d]{11,30}", re.ASCII)
_CARD = re.compile(r"(?:3[47]\d{13}|[3-6]\d{15})", re.ASCII)


def words(name: str) -> list[str]:
    """`billingZIPCode` and `billing_zip_code` both give billing, zip, code."""
    return [word.lower() for word in _WORD.findall(name)]


def is_a_person(word: str) -> bool:
    return word.removesuffix("s") in _PEOPLE


def is_about_a_person(name: str) -> bool:
    return any(is_a_person(word) or word in ("by", "name") for word in words(name))


def by_name(path: Sequence[str]) -> str | None:
    """What a field seems to hold, such as "a phone number". `path` has the names from the event down."""
    own = words(path[-1])
    if own[:1] in (["is"], ["has"]):
        return None
    for candidate in (own, [word for word in own if word not in _FILLER]):
        for length in (3, 2, 1):
            if sort := _ENDINGS.get(tuple(candidate[-length:])):
                return sort
    if own[-1:] != ["name"]:
        return None
    # A bare `name` is a person's at the top of an event, or under `customer`, but not under `product`.
    whose = (own[:-1] or [word for name in path[-2:-1] for word in words(name)] or ["person"])[-1]
    return "a person's name" if is_a_person(whose) or whose in _PARTS_OF_NAMES else None


def by_value(text: str) -> str | None:
    return next((sort for sort, matches in _VALUE_TESTS.items() if matches(text)), None)


def _is_address(text: str) -> bool:
    if text.count(".") != 3 and text.count(":") < 2:
        return False
    try:
        return bool(ipaddress.ip_address(text))
    except ValueError:
        return False


def _is_iban(text: str) -> bool:
    compact = text.replace(" ", "")
    if not _IBAN.fullmatch(compact):
        return False
    return int("".join(str(int(sign, 36)) for sign in compact[4:] + compact[:4])) % 97 == 1


def _is_card(text: str) -> bool:
    digits = text.replace(" ", "").replace("-", "")
    if not _CARD.fullmatch(digits):
        return False
    luhn = (sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    return sum(luhn) % 10 == 0


_VALUE_TESTS: dict[str, Callable[[str], object]] = {
    "an e-mail address": _EMAIL.search,
    "a personal number": _SSN.fullmatch,
    "a phone number": _PHONE.fullmatch,
    "an IP address": _is_address,
    "a bank or card detail": lambda text: _is_iban(text) or _is_card(text),
}
