//! What runtimes and package managers print when a server cannot start.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Output, Retry};

pub(super) struct KnownError {
    pattern: &'static str,
    pub code: &'static str,
    pub cause: &'static str,
    pub hint: &'static str,
}

impl KnownError {
    pub fn retry(&self) -> Retry {
        match self.code {
            "port-in-use" | "lock-in-use" => Retry::WhenReleased,
            _ => Retry::Later,
        }
    }
}

pub(super) const READS_ONLY_FRAMES: KnownError = KnownError {
    pattern: r"(missing|without|expected|no|must provide) (an? |the )?.?content-length|content-length.? (header )?(is )?(missing|required|not found)",
    code: "reads-only-frames",
    cause: "it reads only messages that have a Content-Length header, which MCP does not use",
    hint: "no MCP host can talk to it: update it, or tell its author that a message on stdio is one line of JSON, with no header",
};

/// The most specific come first. The patterns are ASCII-only, which keeps them quick to compile.
const KNOWN_ERRORS: &[KnownError] = &[
    KnownError {
        pattern: r"EADDRINUSE|(address|port \d+) (is )?already in use|port is already allocated|only one usage of each socket address",
        code: "port-in-use",
        cause: "its port is in use",
        hint: "stop the other copy, or give this one another port; if another window runs it, \"share\": true lets both use one (see `trunkline status`)",
    },
    KnownError {
        pattern: r"database is locked|(could not|cannot|failed to|unable to) (acquire|obtain|get|set|take) [ -~]*\block|\block(file| file)? [ -~]*(held|in use|exists)|already (running|locked|in use)|another (instance|process) [ -~]*(running|using)|ELOCKED",
        code: "lock-in-use",
        cause: "another process holds a lock that it needs",
        hint: "stop the other copy, or give this one its own data folder; if another window runs it, \"share\": true lets both use one (see `trunkline status`)",
    },
    KnownError {
        pattern: r"ENOTEMPTY[ -~]*_npx|(cannot find (module|package)|ENOENT)[ -~]*_npx",
        code: "damaged-npx-cache",
        cause: "npx's copy of the package is damaged, as after an interrupted install",
        hint: "delete the folder under `_npx` that the message names, and npx installs it afresh",
    },
    KnownError {
        pattern: r"npm (error|ERR!) (code )?(E?404|ETARGET|notarget)|ERR_PNPM_FETCH_404|not found in the package registry|no matching (distribution|version) found|could not determine executable to run|is not provided by package|pull access denied|manifest unknown",
        code: "package-not-found",
        cause: "the package could not be found",
        hint: "compare the package's name and version in \"args\" with the server's README",
    },
    KnownError {
        pattern: r"cannot connect to the docker daemon|failed to connect to the docker API|error during connect[ -~]*docker",
        code: "docker-not-running",
        cause: "Docker is not running",
        hint: "start Docker",
    },
    KnownError {
        pattern: r"input device is not a TTY|stdin is not a (terminal|tty)",
        code: "needs-terminal",
        cause: "it wants a terminal",
        hint: "a server talks over pipes: with `docker run`, pass `-i` without `-t`",
    },
    KnownError {
        pattern: r"this is mcp 2\.|no module named 'mcp\.(server\.(fastmcp|websocket)|shared\.session)|cannot import name '(FastMCP|McpError|streamablehttp_client|RequestContext|request_ctx|Content|AnyUrl)' from 'mcp[.']|module 'mcp[\w.]*' has no attribute '(FastMCP|McpError)'|'Server' object has no attribute '(list_(tools|prompts|resources|resource_templates)|call_tool|get_prompt|read_resource|set_logging_level)'",
        code: "needs-mcp-1",
        cause: "it was written for version 1 of the Python package `mcp`, and got version 2",
        hint: "update the server, or keep it on version 1: with `uvx`, put \"--with\", \"mcp<2\" first in \"args\"; with pip, run `pip install \"mcp<2\"` in its environment",
    },
    KnownError {
        pattern: r"can't open file|cannot find module '([/.]|[a-z]:\\)|failed to spawn: ",
        code: "script-not-found",
        cause: "the script that it should run was not found",
        hint: "give the script's full path in \"args\", or set \"cwd\" to its folder",
    },
    KnownError {
        pattern: r"no module named|cannot find (module|package)|MODULE_NOT_FOUND",
        code: "module-not-found",
        cause: "a library that it needs is not installed",
        hint: "install its dependencies; for Python, set \"command\" to the python of its virtual environment",
    },
    KnownError {
        pattern: r"^(/usr/bin/)?env: .*no such file|command not found|^\S*sh: [ -~]*: not found|is not recognized as an internal or external|python was not found",
        code: "helper-not-found",
        cause: "a program that it runs was not found",
        hint: "install that program, or put its folder on a \"PATH\" in the server's \"env\"",
    },
    KnownError {
        pattern: r"(missing|not set|unset|required|must be (set|provided)|please (set|provide)|not (found|defined|provided)|KeyError).*(?-i:\b[A-Z][A-Z0-9]*_[A-Z0-9_]*(KEY|TOKEN|SECRET|PASSWORD|URL|ID)\b)|(?-i:\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b)[ -~]{0,40}(missing|not set|unset|required|must be (set|provided)|not (defined|provided))|(missing|no) (an? |required )?(api[ _-]?key|access token|credentials|environment variable)|(api[ _-]?key|token|environment variable)[ -~]{0,40}(missing|not set|required)",
        code: "missing-key",
        cause: "it needs a key or setting that it was not given",
        hint: "add the variable that it names to the server's \"env\"",
    },
    KnownError {
        pattern: r"unsupported engine|requires (node|python)[ -~]{0,30}\d|UnsupportedClassVersionError|SyntaxError: Unexpected token '(\?|\.)",
        code: "runtime-too-old",
        cause: "it seems to need a newer runtime",
        hint: "update Node.js, Python or Java, or give the newer one's full path in \"command\"",
    },
    KnownError {
        pattern: r"ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ETIMEDOUT|connection refused|failure in name resolution|certificate verify failed|SELF_SIGNED_CERT|UNABLE_TO_GET_ISSUER_CERT",
        code: "network",
        cause: "it could not reach something on the network",
        hint: "check the connection and the address; behind a proxy, set HTTPS_PROXY in the server's \"env\"",
    },
    READS_ONLY_FRAMES,
    KnownError {
        pattern: r"^\s*usage:|(unknown|unrecognized|unexpected|invalid|bad) (option|argument|flag)",
        code: "bad-arguments",
        cause: "it did not accept its arguments",
        hint: "compare \"args\" with the server's README; each word is an item of its own",
    },
];

/// The first known error that `output` shows, and the line that shows it.
pub(super) fn find(output: &Output) -> Option<(&'static KnownError, &str)> {
    static PATTERNS: LazyLock<[Regex; KNOWN_ERRORS.len()]> =
        LazyLock::new(|| std::array::from_fn(|index| ascii_regex(KNOWN_ERRORS[index].pattern)));
    // Without output, the patterns are never compiled.
    output.lines().next()?;
    let mut candidates = KNOWN_ERRORS.iter().zip(&*PATTERNS);
    candidates.find_map(|(known, pattern)| Some((known, output.last_match(pattern)?)))
}

pub(super) fn ascii_regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?i-u){pattern}")).expect("the pattern is a valid constant")
}

/// The line most likely to say what went wrong, when no known error matches.
pub(super) fn error_line(output: &Output) -> Option<&str> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(r"^[a-z.]*(error|exception)[: ]|panicked at|^panic: |\bfatal\b")
    });
    output.last_match(&ERROR)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code_of(line: &str) -> &'static str {
        let output = Output {
            stderr: vec![line.to_owned()],
            ..Output::default()
        };
        find(&output).map_or("", |(known, _)| known.code)
    }

    #[test]
    fn each_message_gets_its_own_cause() {
        let cases = "\
port-in-use|Error: listen EADDRINUSE: address already in use :::3000
port-in-use|OSError: [Errno 98] Address already in use
lock-in-use|sqlite3.OperationalError: database is locked
lock-in-use|IO Error: Could not set lock on file \"a.duckdb\"
damaged-npx-cache|Error: Cannot find module '/home/u/.npm/_npx/1a/node_modules/zod/index.js'
package-not-found|npm error code E404
package-not-found|Because mcp-tim was not found in the package registry and you require it
docker-not-running|docker: Cannot connect to the Docker daemon at unix:///var/run/docker.sock.
needs-terminal|the input device is not a TTY
script-not-found|python3: can't open file '/home/u/server.py': [Errno 2] No such file or directory
script-not-found|Error: Cannot find module 'C:\\tools\\index.js'
needs-mcp-1|ModuleNotFoundError: No module named 'mcp.server.fastmcp'. This is mcp 2.x, where FastMCP was renamed
needs-mcp-1|ModuleNotFoundError: No module named 'mcp.shared.session'
needs-mcp-1|ImportError: cannot import name 'FastMCP' from 'mcp.server' (/v/mcp/server/__init__.py)
needs-mcp-1|ImportError: cannot import name 'McpError' from 'mcp' (/v/mcp/__init__.py)
needs-mcp-1|AttributeError: 'Server' object has no attribute 'list_tools'
needs-mcp-1|AttributeError: module 'mcp.server' has no attribute 'FastMCP'
module-not-found|ModuleNotFoundError: No module named 'mcp.server.mcpserver'
module-not-found|ModuleNotFoundError: No module named 'mcp'
|ImportError: cannot import name 'Content' from 'mcp_weather.types'
module-not-found|Error: Cannot find module 'zod'
helper-not-found|/usr/bin/env: ‘node’: No such file or directory
helper-not-found|sh: 1: tsx: not found
missing-key|GITLAB_PERSONAL_ACCESS_TOKEN environment variable is not set
missing-key|KeyError: 'OPENAI_API_KEY'
missing-key|Error: an API key is required
runtime-too-old|npm warn EBADENGINE Unsupported engine {
network|npm error code ENOTFOUND
reads-only-frames|ValueError: missing Content-Length header
bad-arguments|Usage: mcp-server-filesystem <allowed-directory>
|Knowledge Graph MCP Server running on stdio
|failed to get block 7
|Unexpected token in JSON";
        for case in cases.lines() {
            let (code, line) = case.split_once('|').unwrap();
            assert_eq!(code_of(line), code, "{line}");
        }
    }
}
