"""Nix, as far as literals and `let` bindings go. No function of the file is called, and no other file is imported."""
