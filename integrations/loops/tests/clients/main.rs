//! Every client against a model server on loopback.

mod flow;
mod jobs;
mod manual;
mod rig_hazards;
mod server;
mod shop;
mod table;
mod ways;
