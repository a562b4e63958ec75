//! An agentless SSH orchestrator that runs Salt state trees.
