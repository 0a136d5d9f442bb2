# Keep only some of a Discrete space's actions.
select_actions: {}
