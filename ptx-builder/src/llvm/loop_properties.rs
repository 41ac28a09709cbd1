//! What a branch that goes round a loop says of that loop.

use std::ptr::{null, null_mut};

use super::ffi::{Ref, bytes, call};
use super::value::Value;

fn loop_kind(context: Ref) -> u32 {
    const NAME: &str = "llvm.loop";
    call!(LLVMGetMDKindIDInContext(context, NAME.as_ptr(), NAME.len() as u32))
}

fn parts(node: Ref) -> Vec<Ref> {
    let mut parts = vec![null_mut(); call!(LLVMGetMDNodeNumOperands(node)) as usize];
    call!(LLVMGetMDNodeOperands(node, parts.as_mut_ptr()));
    parts
}

impl Value {
    /// Makes this the one property of the loop that all of `branches` go round.
    pub(crate) fn set_loop_property(branches: &[Value], name: &str, value: Option<Value>) {
        let context = branches[0].context();
        let node =
            |parts: &[Ref]| call!(LLVMMDNodeInContext2(context, parts.as_ptr(), parts.len()));
        let mut property = vec![call!(LLVMMDStringInContext2(context, name.as_ptr(), name.len()))];
        property.extend(value.map(|value| call!(LLVMValueAsMetadata(value.0))));
        // A loop's node starts with itself, which makes it unlike any other.
        let itself = call!(LLVMTemporaryMDNode(context, null(), 0));
        let properties = node(&[itself, node(&property)]);
        call!(LLVMMetadataReplaceAllUsesWith(itself, properties));
        let (kind, held) = (loop_kind(context), call!(LLVMMetadataAsValue(context, properties)));
        branches.iter().for_each(|branch| call!(LLVMSetMetadata(branch.0, kind, held)));
    }

    pub(crate) fn has_loop_property(self, name: &str) -> bool {
        let kind = loop_kind(self.context());
        let is_name = |part: &Ref| {
            let mut len = 0;
            !part.is_null()
                && bytes(call!(LLVMGetMDString(*part, &mut len)), len as usize) == name.as_bytes()
        };
        Value::new(call!(LLVMGetMetadata(self.0, kind))).is_some_and(|properties| {
            parts(properties.0).into_iter().any(|node| parts(node).first().is_some_and(is_name))
        })
    }
}
