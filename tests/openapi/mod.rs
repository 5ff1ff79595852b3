//! Tools that are imported from an OpenAPI document.
#![cfg(all(feature = "openapi", unix))]

mod corpus;
mod documents;
mod gitea;
mod guards;
mod limits;
mod replies;
mod requests;
mod samples;
mod schemas;
mod stage;
mod validator;
