# Workers that each act and learn, over shared weights and without locks.
name: hogwild
