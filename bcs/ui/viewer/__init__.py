"""The linked image panels."""
