# Act in the learner's process.
name: inline
