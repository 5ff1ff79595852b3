//! Whose token it is: a user's of the file, or someone's of the issuer.

use std::collections::{BTreeMap, HashMap};

use funccall::mcp::{AuthError, Jwt};
use funccall::{BoxError, Caller};
use parking_lot::RwLock;
use sha2::{Digest, Sha256};

use crate::config::{Settings, SignIn};
use crate::guards::Optional;

/// Marks a caller who is not in the file. A job keeps it, so a user who has since been removed from
/// the file is not taken for one of these.
const EXTERNAL: &str = "funccall:external";

pub const METRICS: &str = "funccall:metrics";

pub struct Users {
    file: RwLock<FileUsers>,
    issuer: Option<Jwt>,
}

struct FileUsers {
    by_name: BTreeMap<String, Caller>,
    /// By the token's digest, so that the time of a look-up tells nothing of any token.
    by_token: HashMap<[u8; 32], Caller>,
}

impl Users {
    pub fn new(settings: &Settings) -> Result<Self, BoxError> {
        let issuer = settings.sign_in.as_ref().map(issuer).transpose()?;
        Ok(Self { file: RwLock::new(FileUsers::of(settings)), issuer })
    }

    pub fn replace(&self, settings: &Settings) {
        *self.file.write() = FileUsers::of(settings);
    }

    /// Takes away at once whatever `settings` no longer gives, and gives nothing new. The rest of a
    /// change may take time, or wait for a restart.
    pub fn narrow(&self, settings: &Settings) {
        let (new, mut file) = (FileUsers::of(settings), self.file.write());
        let narrowed = |user: &mut Caller, now: Option<&Caller>| {
            let Some(now) =
                now.filter(|now| now.id() == user.id() && now.tenant() == user.tenant())
            else {
                return false;
            };
            let kept = user.permissions().filter(|permission| now.has_permission(permission));
            *user = Caller::new(user.id())
                .with_permissions(kept)
                .maybe(user.tenant(), Caller::with_tenant);
            true
        };
        file.by_name.retain(|name, user| narrowed(user, new.by_name.get(name)));
        file.by_token.retain(|token, user| narrowed(user, new.by_token.get(token)));
    }

    pub fn revoke_tokens(&self, is_revoked: impl Fn(&str) -> bool) {
        self.file.write().by_token.retain(|_, user| !is_revoked(user.id()));
    }

    pub fn in_file(&self) -> Vec<Caller> {
        self.file.read().by_name.values().cloned().collect()
    }

    pub fn named(&self, name: &str) -> Option<Caller> {
        self.file.read().by_name.get(name).cloned()
    }

    /// For `--as`.
    pub fn chosen(&self, name: &str) -> Result<Caller, String> {
        self.named(name).ok_or_else(|| {
            let names = Vec::from_iter(self.file.read().by_name.keys().cloned()).join(", ");
            format!("the config has no user `{name}`. Its users are: {names}")
        })
    }

    pub async fn authenticate(&self, token: &str) -> Result<Caller, AuthError> {
        if let Some(user) = self.file.read().by_token.get(&digest(token)) {
            return Ok(user.clone());
        }
        let issuer =
            self.issuer.as_ref().ok_or_else(|| AuthError::invalid("nobody has this token"))?;
        let caller = issuer.verify(token).await?;
        match self.named(caller.id()) {
            // The two would share their jobs, limits and approvals.
            Some(_) => Err(AuthError::invalid("the gateway has another user of this name")),
            None => Ok(external(caller)),
        }
    }

    /// Whom a job runs as: a user as the file has them now, or anyone else as they asked.
    pub fn for_job(&self, asker: &Caller) -> Option<Caller> {
        if asker.has_permission(EXTERNAL) { Some(asker.clone()) } else { self.named(asker.id()) }
    }
}

pub fn external(caller: Caller) -> Caller {
    caller.with_permissions([EXTERNAL])
}

impl FileUsers {
    fn of(settings: &Settings) -> Self {
        let (mut by_name, mut by_token) = (BTreeMap::new(), HashMap::new());
        for (name, user) in &settings.users {
            let permissions = user.permissions.iter().filter(|permission| *permission != EXTERNAL);
            let caller = Caller::new(name)
                .with_permissions(permissions)
                .maybe(user.tenant.as_ref(), Caller::with_tenant);
            by_token.extend(user.token.as_ref().map(|token| (digest(token), caller.clone())));
            by_name.insert(name.clone(), caller);
        }
        Self { by_name, by_token }
    }
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

pub fn issuer(sign_in: &SignIn) -> Result<Jwt, BoxError> {
    let jwt = match &sign_in.secret {
        Some(secret) => Jwt::secret(&**secret, &sign_in.issuer, &sign_in.audience)?,
        None => Jwt::discover(&sign_in.issuer, &sign_in.audience)?,
    };
    Ok(jwt
        .maybe(sign_in.id_claim.as_ref(), Jwt::id_claim)
        .maybe(sign_in.permissions_claim.as_ref(), Jwt::permissions_claim)
        .maybe(sign_in.tenant_claim.as_ref(), Jwt::tenant_claim)
        .maybe(sign_in.scope_prefix.as_ref(), Jwt::scope_prefix)
        .maybe(sign_in.accept_client_id.as_ref(), Jwt::accept_client_id))
}
