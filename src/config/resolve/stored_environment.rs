//! The variables that Windows stores for the machine and the user, which a new terminal gets.
//! A host passes on only a few of them.
#![expect(unsafe_code)]

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr;
use std::sync::OnceLock;

use windows_sys::Win32::Security::{TOKEN_DUPLICATE, TOKEN_IMPERSONATE, TOKEN_QUERY};
use windows_sys::Win32::System::Environment::{CreateEnvironmentBlock, DestroyEnvironmentBlock};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::Values;
use super::variables::value_of;
use crate::files::Environment;

pub struct StoredEnvironment(Values);

impl StoredEnvironment {
    pub fn get(&self, name: &str) -> Option<&String> {
        value_of(&self.0, name)
    }
}

/// Asks Windows, the first time only.
pub fn stored_environment(_: &Environment) -> Option<&'static StoredEnvironment> {
    static ENVIRONMENT: OnceLock<Option<StoredEnvironment>> = OnceLock::new();
    ENVIRONMENT.get_or_init(read).as_ref()
}

fn read() -> Option<StoredEnvironment> {
    let access = TOKEN_QUERY | TOKEN_DUPLICATE | TOKEN_IMPERSONATE;
    let (mut token, mut block) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the token and the block are used only after the call that makes each has succeeded.
    // The block is UTF-16 strings that each end in a NUL, and an empty one comes last.
    let text = unsafe {
        if OpenProcessToken(GetCurrentProcess(), access, &mut token) == 0 {
            return None;
        }
        let token = OwnedHandle::from_raw_handle(token);
        if CreateEnvironmentBlock(&mut block, token.as_raw_handle(), 0) == 0 {
            return None;
        }
        let (units, mut length) = (block.cast::<u16>(), 0);
        while *units.add(length) != 0 || length > 0 && *units.add(length - 1) != 0 {
            length += 1;
        }
        let text = String::from_utf16_lossy(std::slice::from_raw_parts(units, length));
        DestroyEnvironmentBlock(block);
        text
    };
    let variables = text.split('\0').filter_map(|pair| pair.split_once('='));
    let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned()));
    Some(StoredEnvironment(variables.collect()))
}
