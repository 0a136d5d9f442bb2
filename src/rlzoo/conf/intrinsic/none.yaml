# No exploration bonus.
name: none
