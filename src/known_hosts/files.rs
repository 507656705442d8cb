//! Where a host keeps its servers, and in what kind of file.

#[derive(Debug, PartialEq)]
pub struct Files {
    /// The user's file, with the preferred place first.
    pub user: &'static [(Base, &'static str)],
    /// A project's file, likewise.
    pub project: &'static [&'static str],
    pub syntax: Syntax,
    /// The key that holds its servers.
    pub section: &'static str,
    /// Whether it writes its file while it holds the folder `FILE.lock`.
    pub has_lock_folder: bool,
    /// Whether it starts even the user's own servers in the open folder, and not at home.
    pub starts_in_workspace: bool,
    /// The key of the user's file under which each project's folder has a section of its own.
    pub projects_key: Option<&'static str>,
    /// A file that has another key than its others for a server's address, and that key.
    pub older_url_key: Option<(&'static str, &'static str)>,
    pub rules: Rules,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Base {
    /// If it is set, the host looks nowhere else.
    Variable(&'static str),
    Home,
    /// ~/Library/Application Support, %APPDATA% or ~/.config.
    Applications,
    /// %APPDATA% on Windows, and ~/.config even on macOS.
    Config,
    /// The AppData of the Windows package whose name begins so. A file there hides the usual one.
    Package(&'static str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Syntax {
    /// With comments, trailing commas and a byte order mark.
    #[default]
    Jsonc,
    /// With comments, but neither of the others.
    JsonWithComments,
    StrictJson,
    /// It is not known what else the host accepts, so nothing else is added or taken away.
    Json,
    Toml,
}

/// Settings outside an entry that restrict a server by its id, and so would miss it behind the
/// gateway. Keys are paths such as `permissions/deny`, where `*` is any key.
#[derive(Debug, PartialEq)]
pub struct Rules {
    /// What is searched besides the host's own file, from that file's folder.
    pub files: &'static [&'static str],
    /// An empty path is the whole of a file that is in `files`.
    pub keys: &'static [&'static str],
    /// A list of the only servers that it starts.
    pub allow_list: Option<&'static str>,
}
