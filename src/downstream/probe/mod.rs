//! Launches one server alone and reports each step.
