//! Parses the arguments of `#[kernel(..)]`.

use proc_macro2::TokenStream;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;

use crate::model::site::{FloatMode, Options};
use crate::settings::parse_list;

impl Options {
    /// Parses the tokens between the attribute's parentheses.
    pub fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut options = Options::default();
        syn::meta::parser(|option| options.set(&option)).parse2(tokens.clone())?;
        if options.min_resident_groups.is_some() && options.max_group_size.is_none() {
            return Err(syn::Error::new_spanned(
                tokens,
                "`min_resident_groups` needs `max_group_size`",
            ));
        }
        Ok(options)
    }

    fn set(&mut self, option: &ParseNestedMeta<'_>) -> syn::Result<()> {
        let key = option.path.get_ident().map(ToString::to_string).unwrap_or_default();
        match key.as_str() {
            "name" => {
                let name: syn::LitStr = option.value()?.parse()?;
                let text = name.value();
                let is_symbol = text.starts_with(|c: char| c.is_ascii_alphabetic())
                    && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                if !is_symbol {
                    let rule = "a kernel's name is an ASCII letter, then letters, digits and `_`";
                    return Err(syn::Error::new(name.span(), rule));
                }
                self.name = Some(text);
            }
            "float" => {
                let mode: syn::LitStr = option.value()?.parse()?;
                self.float = match mode.value().as_str() {
                    "contract" => FloatMode::Contract,
                    "strict" => FloatMode::Strict,
                    "fast" => FloatMode::Fast,
                    _ => {
                        return Err(syn::Error::new(
                            mode.span(),
                            r#"`float` is "contract", "strict" or "fast""#,
                        ));
                    }
                };
            }
            "max_group_size" => self.max_group_size = Some(count(option, 1024)?),
            "min_resident_groups" => self.min_resident_groups = Some(count(option, 32)?),
            "arch" => {
                let list: syn::LitStr = option.value()?.parse()?;
                let parsed = parse_list("`arch`", &list.value());
                self.architectures = Some(parsed.map_err(|why| syn::Error::new(list.span(), why))?);
            }
            "ptx_version" => self.ptx_version = Some(version(&option.value()?.parse()?)?),
            // Larger ones are not portable, and a function must opt in to them.
            "cluster" => self.cluster = Some(count(option, 8)?),
            _ => {
                let known = "`name`, `float`, `max_group_size`, `min_resident_groups`, `arch`, \
                             `ptx_version` and `cluster`";
                return Err(option.error(format!("unknown option; `#[kernel]` takes {known}")));
            }
        }
        Ok(())
    }
}

/// Times ten.
fn version(literal: &syn::LitStr) -> syn::Result<u32> {
    match *literal.value().as_bytes() {
        [major @ b'1'..=b'9', b'.', minor @ b'0'..=b'9'] => {
            Ok(u32::from(10 * (major - b'0') + (minor - b'0')))
        }
        _ => Err(syn::Error::new(literal.span(), r#"expected a version of PTX, such as "8.3""#)),
    }
}

fn count(option: &ParseNestedMeta<'_>, most: u32) -> syn::Result<u32> {
    let literal: syn::LitInt = option.value()?.parse()?;
    match literal.base10_parse() {
        Ok(count) if (1..=most).contains(&count) => Ok(count),
        _ => Err(syn::Error::new(literal.span(), format!("expected a number from 1 to {most}"))),
    }
}
