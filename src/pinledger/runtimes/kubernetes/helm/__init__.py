"""Renders the repository's own charts with the real `helm template`.

An `Install` is a chart with its values, as a Flux or Argo CD release, a ledger, a command or a values file gives them.
`render` runs Helm on it and puts each value of the output back where it was typed: in the values, which `marks` finds
by rendering again, or else in a template, which `template_lines` finds by its text.
"""
