//! `bindgen MODULE FOLDER` does what `wasm-bindgen --target nodejs` would, in the version of the lock file.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().collect();
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(&arguments[1]).nodejs(true)?;
    Ok(bindgen.generate(&arguments[2])?)
}
