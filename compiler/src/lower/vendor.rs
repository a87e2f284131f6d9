//! The question about the target, and a vendor's own instructions.

use super::value::Value;
use super::{Flow, Lowering};
use crate::ir::{Assembly, Dialect, Op, Piece, Scalar, Values};
use crate::source::{Architecture, Primitive, scalar_of};

impl<'a> Lowering<'a> {
    /// The answer is a constant, so the branches for other targets are never lowered.
    pub(super) fn architecture(&mut self) -> Value<'a> {
        let answer = match self.specialization.architecture {
            Architecture::None => [0, 0],
            Architecture::Cpu(level) => [1, level],
            Architecture::Cuda(number) => [2, number],
            Architecture::Hip(number) => [3, number],
        };
        Value::tuple(answer.map(|it| Value::Scalar(Primitive::U32, self.ir().constant(Scalar::I32, it.into()))).into())
    }

    pub(super) fn assembly(
        &mut self,
        dialect: Dialect,
        is_volatile: bool,
        result: Option<Primitive>,
        arguments: Vec<Value<'a>>,
    ) -> Flow<Value<'a>> {
        match (dialect, self.specialization.architecture) {
            (Dialect::Ptx, Architecture::Cuda(_)) | (Dialect::Amdgcn, Architecture::Hip(_)) => {}
            (Dialect::Ptx, _) => return self.refuse(wrong_target("PTX", "NVIDIA", "Cuda")),
            (Dialect::Amdgcn, _) => return self.refuse(wrong_target("AMDGCN", "AMD", "Hip")),
        }
        let Ok([text, Value::Record(_, fields)]) = <[_; 2]>::try_from(arguments) else {
            return self.mismatch("a text and a tuple of numbers");
        };
        let text = self.scalar_in(text)?.1;
        let Some(text) = self.known(text).map(|index| self.messages.text(index as usize).to_owned()) else {
            return self
                .refuse("the text of inline assembly must be the same for all items; use a literal or a constant");
        };
        let operands: Values = fields.into_iter().map(|it| Ok(self.scalar_in(it)?.1)).collect::<Flow<_>>()?;
        let registers = operands.len() + usize::from(result.is_some());
        let assembly = Assembly { dialect, text, operands, is_volatile };
        for piece in assembly.pieces() {
            if let Piece::Register(number) = piece
                && number >= registers
            {
                return self.refuse(format!(
                    "the assembly names `%{number}`, but has {registers} registers, numbered from 0: its result and \
                     then its operands"
                ));
            }
        }
        let op = Op::Assembly(Box::new(assembly));
        Ok(match result {
            Some(result) => Value::Scalar(result, self.ir().define(op, scalar_of(result))),
            None => {
                self.ir().push(op, Values::new());
                Value::unit()
            }
        })
    }
}

fn wrong_target(language: &str, vendor: &str, variant: &str) -> String {
    format!(
        "inline {language} runs only on {vendor} GPUs, and the target is none; put it under \
         `if let Target::{variant} {{ .. }} = target::current()`"
    )
}
