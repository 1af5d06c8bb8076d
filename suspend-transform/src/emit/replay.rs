//! Drops and assignments of slots from which parts may have been moved.
//!
//! Only rustc can drop what is left of a value. So the value is read into a native local, `rest_`,
//! each flagged move is made again and forgotten, and `rest_` goes out of scope.

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::Member;

use crate::machine::*;
use crate::model::{Step, Template, overlap};
use crate::tokens::code;

/// A part as seen from the value in `rest_`.
#[derive(Clone)]
struct Move<'a> {
    part: &'a Part,
    path: &'a [Projection],
    /// The fields from `rest_` to the part.
    key: Vec<Step>,
    /// The part is all of `rest_`, whatever syntax moved it.
    is_all: bool,
    /// How many fields lead from the slot to `rest_`.
    skipped: usize,
}

fn trailing_derefs(path: &[Projection]) -> usize {
    path.iter()
        .rev()
        .take_while(|step| matches!(step, Projection::Deref))
        .count()
}

fn key_of(part: &Part) -> Vec<Step> {
    [fields_of(&part.path), part.below.clone()].concat()
}

fn any_set<'a>(flags: impl IntoIterator<Item = &'a Ident>) -> TokenStream {
    let flags = flags.into_iter();
    let flags: Vec<_> = flags.collect();
    let any = code!(#(#flags.is_set())||*);
    if flags.len() > 1 { code!((#any)) } else { any }
}

/// Every combination of `items` but the empty one, none before a larger one that contains it.
fn subsets<T>(items: &[T]) -> impl Iterator<Item = Vec<&T>> {
    let members = |mask: usize| {
        items
            .iter()
            .enumerate()
            .filter(move |(index, _)| mask >> index & 1 == 1)
    };
    (1..1 << items.len())
        .rev()
        .map(move |mask| members(mask).map(|(_, item)| item).collect())
}

fn chain(branches: Vec<(TokenStream, TokenStream)>, otherwise: TokenStream) -> TokenStream {
    if branches.is_empty() {
        return otherwise;
    }
    let (conditions, bodies): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
    let otherwise = (!otherwise.is_empty()).then(|| code!(else { #otherwise }));
    code!(#(if #conditions { #bodies })else* #otherwise)
}

/// Replays moves whose keys agree in their first `depth` steps. Moves of one place exclude each
/// other and those of its parts, which the branches have to show to the borrow checker.
fn replay(moves: &[Move], depth: usize) -> TokenStream {
    let (mut here, deeper): (Vec<_>, Vec<_>) =
        moves.iter().cloned().partition(|it| it.key.len() == depth);
    let parts = |keep: &dyn Fn(&Step) -> bool| {
        let mut groups: Vec<Vec<Move>> = Vec::new();
        for it in deeper.iter().filter(|it| keep(&it.key[depth])) {
            match groups
                .iter_mut()
                .find(|group| group[0].key[depth] == it.key[depth])
            {
                Some(group) => group.push(it.clone()),
                None => groups.push(vec![it.clone()]),
            }
        }
        groups
            .iter()
            .map(|group| replay(group, depth + 1))
            .collect::<TokenStream>()
    };
    here.sort_by_key(|it| {
        (
            matches!(it.part.how, Moved::Update(..)),
            trailing_derefs(it.path),
        )
    });

    let mut branches = Vec::new();
    for it in here {
        let place = project(code!(rest_), it.path);
        let (imports, is_unsafe) = &it.part.context;
        let in_context = |statements: TokenStream| {
            let statements = if imports.is_empty() {
                statements
            } else {
                Template::new(imports).fill([statements])
            };
            if *is_unsafe {
                code!(unsafe { #statements })
            } else {
                statements
            }
        };
        match &it.part.how {
            _ if it.is_all => {
                branches.push((any_set(it.part.flags()), code!(__rt::forget(rest_);)))
            }
            Moved::Value(flag) => {
                let forget = code!(__rt::forget_part(__rt::type_of(&raw const #place), #place););
                branches.push((code!(#flag.is_set()), in_context(forget)));
            }
            Moved::Bindings(pattern, groups) => branches.extend(subsets(groups).map(|groups| {
                let conditions = groups
                    .iter()
                    .map(|group| any_set(group.iter().map(|(_, flag)| flag)));
                let names: Vec<_> = groups
                    .iter()
                    .copied()
                    .flatten()
                    .map(|(name, _)| name)
                    .collect();
                let pattern = pattern.only(&names);
                (
                    code!(#(#conditions)&&*),
                    in_context(code!(if let #pattern = #place { #(__rt::forget(#names);)* })),
                )
            })),
            Moved::Update(flag, path, members) => {
                let forget = code!(__rt::forget(#path { #(#members: __rt::read(&raw const #place.#members),)* ..#place }););
                let (forget, named) =
                    (in_context(forget), parts(&|step| has_member(members, step)));
                branches.push((code!(#flag.is_set()), code!(#forget #named)));
            }
            Moved::Fields(..) => {}
        }
    }
    chain(branches, parts(&|_| true))
}

fn has_member(members: &[Member], step: &Step) -> bool {
    members.iter().any(|member| Step::field(member) == *step)
}

/// A `move` closure takes a field if that can be moved, and compiles even if it cannot. It comes
/// last and once, since in that case it takes more. It would also take all of a `Box`.
fn replay_all(all: Vec<Move>) -> TokenStream {
    let (mut sites, mut moves) = (Vec::new(), Vec::new());
    for it in all {
        match &it.part.how {
            Moved::Fields(flag, paths) if !it.is_all => sites.push((
                flag,
                paths
                    .iter()
                    .map(|path| &path[it.skipped..])
                    .collect::<Vec<_>>(),
            )),
            _ => moves.push(it),
        }
    }
    let branches = subsets(&sites).map(|sites| {
        let paths: Vec<_> = sites
            .iter()
            .flat_map(|(_, paths)| paths.iter().copied())
            .collect();
        let is_apart = |it: &Move, path: &[Member]| {
            let path = steps(path);
            match &it.part.how {
                Moved::Update(_, _, named)
                    if path.len() > it.key.len() && path.starts_with(&it.key) =>
                {
                    has_member(named, &path[it.key.len()])
                }
                _ => !overlap(&it.key, &path),
            }
        };
        let (others, excluded): (Vec<_>, Vec<_>) = moves
            .iter()
            .cloned()
            .partition(|it| paths.iter().all(|path| is_apart(it, path)));
        let finish = |mut moves: Vec<Move>, paths: Vec<&[Member]>| {
            for it in &mut moves {
                it.path = it
                    .path
                    .split_first()
                    .filter(|(first, _)| matches!(first, Projection::Deref))
                    .map_or(it.path, |(_, rest)| rest);
            }
            let (moves, paths) = (
                replay(&moves, 0),
                paths.into_iter().map(|path| code!(#(.#path)*)),
            );
            code!(#moves __rt::forget(move || { #(let _ = &raw const rest_ #paths;)* });)
        };
        // A closure may have copied a field that `..base` copies too, and moved another.
        let updates = excluded
            .iter()
            .filter(|it| matches!(it.part.how, Moved::Update(..)) && paths.len() > sites.len());
        let updates = updates.map(|update| {
            let apart = paths
                .iter()
                .copied()
                .filter(|path| is_apart(update, path))
                .collect();
            (
                any_set(update.part.flags()),
                finish([&others[..], std::slice::from_ref(update)].concat(), apart),
            )
        });
        let body = chain(updates.collect(), finish(others.clone(), paths.clone()));
        let flags = sites.iter().map(|(flag, _)| flag);
        (
            code!(#(#flags.is_set())&&*),
            code!(let mut rest_ = __rt::view(&raw const rest_).contents().unbox(rest_); #body),
        )
    });
    chain(branches.collect(), replay(&moves, 0))
}

/// Drops what the slot holds. A capture is left alone unless it is `replaced` or was taken apart.
pub fn end(slot: &Slot, replaced: bool) -> TokenStream {
    let name = &slot.name;
    let whole = if slot.role == Role::Capture && !replaced {
        TokenStream::new()
    } else {
        code!(#name.end();)
    };
    let flags: Vec<_> = slot.parts.iter().flat_map(Part::flags).collect();
    if flags.is_empty() {
        return whole;
    }
    let replay = replay_all(
        slot.parts
            .iter()
            .map(|part| Move {
                part,
                path: &part.path,
                key: key_of(part),
                is_all: false,
                skipped: 0,
            })
            .collect(),
    );
    chain(
        vec![(
            any_set(flags.iter().copied()),
            code!(#name.end_rest(|mut rest_| { #replay }); #(#flags.set(false);)*),
        )],
        whole,
    )
}

/// `place = value`, where the place is `path` in the slot. If that is empty, `place` is the handle.
pub fn assign(
    slot: &Slot,
    path: &[Projection],
    place: &TokenStream,
    value: &TokenStream,
) -> TokenStream {
    if path.is_empty() {
        let end = end(slot, true);
        return match slot.parts.is_empty() {
            true => code!(#place.assign((#value,))),
            false => code!(#place.assign_after((#value,), move || { #end })),
        };
    }
    let (mut moves, mut is_unclear) = (Vec::new(), false);
    for part in &slot.parts {
        match within(part, path) {
            Ok(found) => moves.extend(found),
            Err(Unclear) => is_unclear = true,
        }
    }
    if moves.is_empty() && !is_unclear {
        return quote!(#place = #value);
    }
    let flags: Vec<_> = moves.iter().flat_map(|it| it.part.flags()).collect();
    let moved = if flags.is_empty() {
        code!(false)
    } else {
        any_set(flags.iter().copied())
    };
    let (value, replay) = (expecting(place, value), replay_all(moves.clone()));
    let check = is_unclear.then(|| code!(__rt::never_moved(&value_);));
    code!((match #value {
        value_ => {
            #check
            __rt::assign_part(&raw mut #place, value_, #moved, |mut rest_| { #replay #(#flags.set(false);)* })
        }
    }))
}

/// The part may overlap the place, in a way that cannot be replayed on the place alone.
struct Unclear;

/// The move of `part` as seen from the place at `path`, if it is in that place.
fn within<'a>(part: &'a Part, path: &[Projection]) -> Result<Option<Move<'a>>, Unclear> {
    let (fields, own, key) = (fields_of(path), fields_of(&part.path), key_of(part));
    let all = Ok(Some(Move {
        part,
        path: &[],
        key: Vec::new(),
        is_all: true,
        skipped: fields.len(),
    }));
    let exact = trailing_derefs(path) == 0;
    if let Moved::Fields(_, paths) = &part.how {
        let is_inside = |own: &Vec<Member>| {
            steps(own).starts_with(&fields) && (exact || own.len() > fields.len())
        };
        return match &**paths {
            [only] if exact && steps(only) == fields => all,

            _ if paths
                .iter()
                .all(|own| is_inside(own) && own.len() > fields.len()) =>
            {
                Ok(Some(Move {
                    part,
                    path: &[],
                    key: Vec::new(),
                    is_all: false,
                    skipped: fields.len(),
                }))
            }
            _ if paths.iter().any(is_inside) => Err(Unclear),
            _ => Ok(None),
        };
    }
    if own.starts_with(&fields) {
        let is_field = |step: &&Projection| matches!(step, Projection::Field(_));
        let mut rest = &*part.path;
        while rest.iter().filter(is_field).count() > own.len() - fields.len() {
            rest = &rest[1..];
        }
        let derefs = rest.iter().take_while(|step| !is_field(step)).count();
        let is_pointer = key.len() == fields.len()
            && derefs < trailing_derefs(path)
            && !matches!(part.how, Moved::Update(..));
        let path = &rest[derefs.min(trailing_derefs(path))..];
        return Ok((!is_pointer).then(|| Move {
            part,
            path,
            key: key[fields.len()..].to_vec(),
            is_all: false,
            skipped: fields.len(),
        }));
    }
    match &part.how {
        _ if !fields.starts_with(&own) => Ok(None),
        Moved::Update(_, _, members) if !has_member(members, &fields[own.len()]) => Err(Unclear),
        Moved::Bindings(..) if part.from_end => Err(Unclear),
        Moved::Bindings(pattern, groups)
            if key.starts_with(&fields) && (exact || key != fields) =>
        {
            let is_leaf = |name: &Ident| {
                pattern
                    .leaves()
                    .iter()
                    .any(|leaf| leaf.ident == *name && leaf.path.len() == part.below.len())
            };
            if key == fields && groups.iter().flatten().all(|(name, _)| is_leaf(name)) {
                all
            } else {
                Err(Unclear)
            }
        }
        _ => Ok(None),
    }
}
