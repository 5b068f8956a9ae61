"""A contract compiled into one function: event -> checked value and its bytes, or violations."""

from registry.validation.validator import Validator

__all__ = ["Validator"]
