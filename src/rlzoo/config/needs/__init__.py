"""What each setting needs of the rest of a config in order to act, so that an override without effect is refused.

`need` has the form of a rule, and `check` applies the rules. The other modules list them.
tests/config/test_settings.py holds the rules to real runs.
"""
