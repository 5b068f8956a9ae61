"""Help with writing contracts: a starter, a draft from samples, lint, and a schema for editors."""
