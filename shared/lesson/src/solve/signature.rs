//! The parameters of an operation's `solve`.

use crate::element::ElementType;

/// Pointers to the inputs, then to the outputs, and then the dimensions.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Signature {
    pub inputs: Vec<(String, ElementType)>,
    pub outputs: Vec<(String, ElementType)>,
    pub dimensions: Vec<&'static str>,
    /// What else the job depends on, such as `epsilon = 1e-5`.
    pub remarks: Vec<String>,
}

impl Signature {
    /// The declaration in C++, and a comment for each remark. Each line after the first starts with `indent`.
    pub fn declaration(&self, indent: &str) -> String {
        let inputs = self.inputs.iter().map(|(name, element)| format!("const {}* {name}", c_type(*element)));
        let outputs = self.outputs.iter().map(|(name, element)| {
            let is_updated = self.inputs.iter().any(|(input, _)| input == name);
            format!("{}* {}{name}", c_type(*element), if is_updated { "new_" } else { "" })
        });
        let parameters: Vec<String> =
            inputs.chain(outputs).chain(self.dimensions.iter().map(|name| format!("int {name}"))).collect();
        let remarks: String = self.remarks.iter().map(|remark| format!("\n{indent}// {remark}")).collect();
        format!("extern \"C\" void solve({});{remarks}", parameters.join(", "))
    }

    /// The arguments of a call in C++, given the arrays `lesson_pointers` and `lesson_dimensions`.
    pub(super) fn arguments(&self) -> String {
        let pointers = self.inputs.iter().chain(&self.outputs).enumerate().map(|(index, (_, element))| {
            let is_float =
                matches!(element, ElementType::F16 | ElementType::BF16 | ElementType::F32 | ElementType::F64);
            format!("lesson_solve::Pointer<{}, {is_float}>{{lesson_pointers[{index}]}}", element.size())
        });
        let dimensions = (0..self.dimensions.len()).map(|index| format!("lesson_dimensions[{index}]"));
        pointers.chain(dimensions).collect::<Vec<_>>().join(",\n    ")
    }
}

fn c_type(element: ElementType) -> &'static str {
    match element {
        ElementType::F16 => "__half",
        ElementType::BF16 => "__nv_bfloat16",
        ElementType::F32 => "float",
        ElementType::F64 => "double",
        ElementType::I8 => "int8_t",
        ElementType::I16 => "int16_t",
        ElementType::I32 => "int",
        ElementType::I64 => "int64_t",
        ElementType::U8 => "uint8_t",
        ElementType::U16 => "uint16_t",
        ElementType::U32 => "unsigned",
        ElementType::U64 => "uint64_t",
    }
}
