"""Records what each task read, where that was defined, which paths it named, and what was left out."""
