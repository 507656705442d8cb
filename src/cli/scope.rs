//! The flags that choose the config files and the workspace.
