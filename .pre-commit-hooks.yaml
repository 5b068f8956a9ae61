- id: registry-check
  name: Check how data contracts change
  description: Blocks a version bump that is too small, and a break that nobody acknowledged.
  language: python
  entry: registry check
  args: [schemas]
  # A schema or a lookup file changes its contract too, so the whole folder is checked.
  files: \.(ya?ml|avsc|json|proto|csv|txt)$
  pass_filenames: false
