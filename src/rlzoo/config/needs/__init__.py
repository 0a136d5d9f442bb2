"""What each setting needs of the rest of a config in order to act. tests/test_settings.py holds these rules to runs."""
