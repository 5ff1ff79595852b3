//! A REST API as guarded tools, from its OpenAPI document. It needs the feature `openapi`.
//!
//! Start with [`Api`], or the manual's `funccall::guide::openapi`.

//   text --> document --> catalogue --> inputs, with schema --> a tool
//                                                                 |
//            reply or failure <-- call <-- server <-- request <---+ arguments

mod builder;
mod call;
mod catalogue;
mod document;
mod error;
mod failure;
mod inputs;
mod operation;
mod reply;
mod request;
mod schema;
mod server;

use std::fmt;
use std::sync::Arc;

use funccall_core::NeedsAccess;

pub use self::builder::ApiBuilder;
use self::catalogue::Catalogue;
use self::document::{Document, quoted};
pub use self::error::ApiError;
use self::inputs::reserved::Reserved;
pub use self::operation::Operation;
use self::server::Server;

/// A REST API, whose operations can be put behind your guards. It is cheap to clone, and its tools
/// outlive it.
///
/// ```
/// use funccall::{Registry, openapi::Api};
///
/// let document = "
/// openapi: 3.1.0
/// paths:
///   /pets/{id}:
///     get: {operationId: getPet, summary: Find a pet.}
/// ";
/// let api = Api::builder(document, "https://pets.example.com/v1").prefix("shop").build()?;
/// let registry = Registry::builder().tool(api.tool("getPet")?.auth().read_only().build()).build()?;
/// assert_eq!(registry.schema("shop_getPet").unwrap()["required"][0], "id");
/// # Ok::<(), funccall::BoxError>(())
/// ```
///
/// # Documents
///
/// Swagger 2.0 and OpenAPI 3 are read, as JSON or YAML. A document may have 64 MiB, 4,000,000
/// values, 100 levels and 50,000 operations, and its aliases may repeat 1,000,000 values. With each
/// `$ref` written out, one operation may have 2,000 parameters, 20,000 schemas, 100 levels and 4 MiB.
///
/// | Written | Read as |
/// |---|---|
/// | `servers`, `host`, `basePath` | Nothing: the address is yours. |
/// | A `$ref` to another file or a URL | The operation is skipped, unless only its reply has it. |
/// | A key twice | The last one |
/// | An empty `enum`, an unknown `type`, any keyword with a value that makes no sense | Absent |
/// | An `enum` of the wrong type, or on a list | Choices of the right type, or for the items |
/// | A `pattern` that cannot be compiled | Words in the description |
/// | `readOnly` | The property is not offered, even if it is required. |
/// | `writeOnly`, `format: password` | A secret |
/// | `allOf` | One object with every part's properties |
/// | `oneOf` with a `discriminator` | `anyOf` |
/// | A parameter that is only in the path | A required string |
///
/// # Arguments
///
/// Path, query and header parameters stand beside the body's properties. The body goes under `body`
/// if one of them has a parameter's name, or it is not an object with known keys. Of two parameters
/// with one name, the later is `query_id` or `header_id`. `date<` and `date>`, which some providers
/// cannot tell apart, are `date_lt` and `date_gt`.
///
/// `bind` fills the one value that it names. If the body has an `owner` of its own, bind `/body/owner`
/// as well as `/owner`.
///
/// The model is never offered a cookie, a key that a security scheme names, a header that you set,
/// or a header whose name is a credential's or that frames or routes the request.
///
/// | Place | What is sent | What is refused |
/// |---|---|---|
/// | Path | One escaped segment | An empty value, and `.` or `..` alone or between slashes |
/// | Query, form | The stated style. A form's objects have nested keys, as in `card[number]`. A `null` is left out. | A key with brackets, or one that would pass for another parameter |
/// | Header | The text | A line break or a control character |
/// | Body | The first that the operation takes of JSON, a form, multipart and text. A file is text, and is named after its field. | An operation whose body is only XML or the like, with a structure, is skipped. |
///
/// An item cannot have the character that its list is joined by, unless that is a comma in a URL.
///
/// # Replies
///
/// JSON, text and media reach the model as what they are, and an empty reply as `{"status":204}`,
/// with its `location` if it has one. No other header of a reply is passed on.
///
/// | The API | `read_only` or `idempotent` | Any other tool |
/// |---|---|---|
/// | Cannot be reached | `unavailable` | `unavailable` |
/// | Answers 401 or 403 | `forbidden` | `forbidden` |
/// | Answers 429, or 403 with `Retry-After` | `rate_limited` | `rate_limited` |
/// | Answers any other 4xx, or 301, 307 or 308 | `failed` | `failed` |
/// | Redirects in another way | `failed` if it is `read_only` | `outcome_unknown` |
/// | Answers 5xx, or not at all | `unavailable`, which `retry` repeats | `outcome_unknown` |
/// | Succeeds, with a reply that is too long or breaks off | An error if it is `read_only` | A success that says so |
///
/// An error quotes up to 4,000 characters of the server's words, without the values of your headers
/// and of your URL's query. A successful reply is passed on as it is, so do not import an operation
/// that shows a request's headers.
#[derive(Clone)]
pub struct Api(Arc<Shared>);

struct Shared {
    document: Document,
    catalogue: Catalogue,
    reserved: Reserved,
    server: Arc<Server>,
}

impl Api {
    /// Reads `document`, which is JSON or YAML text.
    ///
    /// Each operation's path is put after `url`, such as `https://git.example.com/api/v1`. A query
    /// in `url` goes with every request, for an API that takes its key there.
    pub fn builder(document: &str, url: impl Into<String>) -> ApiBuilder {
        ApiBuilder::new(document, url.into())
    }

    /// The tool for an `operationId`, or for a method and a path such as `"GET /pets/{id}"`, ready
    /// for its access and its guards.
    ///
    /// It counts as a write until you say otherwise, whatever its method. Its schema is closed, its
    /// `format` is a hint, and its patterns may backtrack for 1,000,000 steps.
    ///
    /// # Errors
    /// If the document has no such operation, or it was [skipped](Self::skipped).
    #[track_caller]
    pub fn tool(&self, id: &str) -> Result<NeedsAccess, ApiError> {
        self.operation(id)?.tool()
    }

    /// The operation that [`tool`](Self::tool) would find, to read it or to give it options.
    ///
    /// # Errors
    /// As for `tool`.
    pub fn operation(&self, id: &str) -> Result<Operation, ApiError> {
        let index = self.0.catalogue.find(id).ok_or_else(|| self.not_found(id))?;
        let operation = Operation::new(&self.0, index);
        match operation.fault() {
            Some(why) => Err(operation.unusable(why)),
            None => Ok(operation),
        }
    }

    /// The [id](Operation::id) of each operation that can be used, for a loop over [`tool`](Self::tool).
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        let all = self.all().zip(&self.0.catalogue.entries);
        let usable = all.filter(|(operation, _)| operation.fault().is_none());
        usable.map(|(_, entry)| entry.id.as_str()).collect::<Vec<_>>().into_iter()
    }

    /// Each operation that can be used, in the order of their paths.
    pub fn operations(&self) -> impl ExactSizeIterator<Item = Operation> + use<> {
        self.all().filter(|operation| operation.fault().is_none()).collect::<Vec<_>>().into_iter()
    }

    /// The id of each operation that cannot be used, with why. A path whose operations are in
    /// another file is listed by that path. Both are the document's words, so keep them from the model.
    pub fn skipped(&self) -> Vec<(String, String)> {
        let unusable = self.all().filter_map(|it| Some((it.id().into(), it.fault()?.into())));
        unusable.chain(self.0.catalogue.unread.clone()).collect()
    }

    fn all(&self) -> impl Iterator<Item = Operation> {
        (0..self.0.catalogue.entries.len()).map(|index| Operation::new(&self.0, index))
    }

    fn not_found(&self, id: &str) -> ApiError {
        let entries = &self.0.catalogue.entries;
        let sharing = entries.iter().filter(|entry| entry.written_id.as_deref() == Some(id));
        let sharing: Vec<_> = sharing.take(10).map(|entry| quoted(&entry.id)).collect();
        if !sharing.is_empty() {
            let all = sharing.join(", ");
            return ApiError(format!(
                "several operations have the id `{id}`, so ask for one of {all}"
            ));
        }
        let nearest = entries.iter().min_by_key(|entry| strsim::osa_distance(id, &entry.id));
        let hint = nearest.map(|entry| format!(". The nearest is {}", quoted(&entry.id)));
        ApiError(format!("the API has no operation `{id}`{}", hint.unwrap_or_default()))
    }
}

impl fmt::Debug for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Api")
            .field("operations", &self.0.catalogue.entries.len())
            .finish_non_exhaustive()
    }
}
