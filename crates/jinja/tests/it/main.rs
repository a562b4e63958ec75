mod differential;
mod embedding;
mod errors;
