//! Drives the real `punchline` binary. It is one test program, because each takes long to link.

#![cfg(test)]

mod checking;
mod dialects;
mod elastic;
mod files;
mod function_limits;
mod jdbc;
mod language;
mod large_values;
mod loading;
mod mistakes;
mod plans;
mod plugins;
mod project;
mod query;
mod report;
mod resolver;
mod running;
mod security;
mod show;
mod streams;
mod support;
