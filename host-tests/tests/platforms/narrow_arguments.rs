//! A narrow integer on the stack has only its own bytes, whatever extension its signature asks for.

use dagling_host_tests::compare::Way;

use crate::on_each_platform;

/// More words than any target has registers for.
const LEADING: usize = 10;

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn narrow_arguments_ignore_the_rest_of_their_slots() {
    let types = "i64, ".repeat(LEADING);
    let zeros = "i64 0, ".repeat(LEADING);
    let mut callees = format!("define void @soil({types}i64) {{ ret void }}\n");
    let mut declarations = format!("declare void @soil({types}i64)\n");
    let mut main = String::from("%sum0 = add i32 0, 0\n");
    let cases = ["i1", "i8", "i16"].map(|ty| [(ty, "zeroext"), (ty, "signext"), (ty, "")]);
    let cases = cases.as_flattened();
    for (last, (ty, extension)) in cases.iter().enumerate() {
        let this = last + 1;
        callees += &format!(
            "define i32 @f{this}({types}{ty} {extension} %x) {{
              %wide = zext {ty} %x to i32
              ret i32 %wide
            }}\n"
        );
        declarations += &format!("declare i32 @f{this}({types}{ty} {extension})\n");
        main += &format!(
            "call void @soil({zeros}i64 -1)
            %got{this} = call i32 @f{this}({zeros}{ty} {extension} 1)
            %sum{this} = add i32 %sum{last}, %got{this}\n"
        );
    }
    let count = cases.len();
    let caller = format!(
        "{declarations}define i32 @run() {{
          {main}%is_wrong = icmp ne i32 %sum{count}, {count}
          %status = zext i1 %is_wrong to i32
          ret i32 %status
        }}"
    );
    on_each_platform(&[], |tools| {
        let others = [
            tools.clang_object(&caller, "ll", "")?,
            tools.clang_object("int run(void); int main(void) { return run(); }", "c", "")?,
        ];
        tools.check(&callees, &others, &Way::TIERS, "")
    });
}
