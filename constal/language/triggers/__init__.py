"""The wording and the example phrases by which `constal.language.triage` recognises a message."""
