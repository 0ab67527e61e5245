//! The commands that change a node: phases, planners and the executor.
