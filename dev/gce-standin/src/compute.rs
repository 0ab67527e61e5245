//! `zones.list`, `disks.get` and `regionDisks.get`.

use std::collections::HashMap;

use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::{Disk, Fault, Shared};

const LINKS: &str = "https://www.googleapis.com/compute/v1/projects";

pub(crate) fn routes() -> Router<Shared> {
    Router::new()
        .route("/compute/v1/projects/{project}/zones", get(list_zones))
        .route("/compute/v1/projects/{project}/{scope}/{place}/disks/{name}", get(get_disk))
}

async fn list_zones(
    State(world): State<Shared>,
    Path(project): Path<String>,
    Query(query): Query<HashMap<String, String>>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    if let Some(refusal) = refusal(&world, &project, &uri, &headers).await {
        return refusal;
    }
    // Real page tokens are base64, so this one needs escaping too.
    let start = query.get("pageToken").map_or(Some(0), |token| token.strip_prefix("from+/=")?.parse::<usize>().ok());
    let Some(start) = start else { return error(400, "invalid", "Invalid value for field 'pageToken'") };
    let cloud = &world.lock().cloud;
    let zone = |name: &String| {
        json!({
            "kind": "compute#zone",
            "name": name,
            "status": "UP",
            "region": format!("{LINKS}/{project}/regions/{}", region_of(name)),
            "selfLink": format!("{LINKS}/{project}/zones/{name}"),
        })
    };
    let items: Vec<Value> = cloud.zones.iter().skip(start).take(cloud.page_size).map(zone).collect();
    let next = start + items.len();
    let mut page = json!({"kind": "compute#zoneList", "id": format!("projects/{project}/zones"), "items": items});
    if next < cloud.zones.len() {
        page["nextPageToken"] = format!("from+/={next}").into();
    }
    Json(page).into_response()
}

async fn get_disk(
    State(world): State<Shared>,
    Path((project, scope, place, name)): Path<(String, String, String, String)>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    if let Some(refusal) = refusal(&world, &project, &uri, &headers).await {
        return refusal;
    }
    let is_here = |disk: &&Disk| match (scope.as_str(), disk.zones.as_slice()) {
        ("zones", [zone]) => *zone == place,
        ("regions", [zone, _, ..]) => region_of(zone) == place,
        _ => false,
    };
    let path = format!("{project}/{scope}/{place}/disks/{name}");
    let cloud = &world.lock().cloud;
    let Some(disk) = cloud.disks.iter().filter(is_here).find(|disk| disk.name == name && disk.project == project)
    else {
        return not_found(&path);
    };
    let mut reply = json!({
        "kind": "compute#disk", "name": name, "sizeGb": "10", "status": "READY", "selfLink": format!("{LINKS}/{path}"),
    });
    let link = format!("{LINKS}/{project}/{scope}/{place}");
    if scope == "zones" {
        reply["zone"] = link.into();
    } else {
        reply["region"] = link.into();
        reply["replicaZones"] = disk.zones.iter().map(|zone| format!("{LINKS}/{project}/zones/{zone}")).collect();
    }
    Json(reply).into_response()
}

/// What every call goes through: the latency, injected faults, the token and the project.
async fn refusal(world: &Shared, project: &str, uri: &Uri, headers: &HeaderMap) -> Option<Response> {
    let latency = {
        let mut world = world.lock();
        world.calls_in_flight += 1;
        world.most_calls_in_flight = world.most_calls_in_flight.max(world.calls_in_flight);
        world.cloud.latency
    };
    tokio::time::sleep(latency).await;
    let fault = {
        let mut world = world.lock();
        world.calls_in_flight -= 1;
        let due = world.faults.iter_mut().find(|due| due.remaining > 0 && uri.path().contains(&due.path_part));
        due.map(|due| {
            due.remaining -= 1;
            due.fault.clone()
        })
    };
    match fault {
        Some(Fault::Hang) => std::future::pending().await,
        Some(Fault::Error(code, reason)) => Some(error(code, reason, &format!("Injected fault: {reason}"))),
        Some(Fault::Page(code, body)) => Some((status(code), body).into_response()),
        Some(Fault::RetryAfter(seconds)) => {
            let reply = error(429, "rateLimitExceeded", "Rate Limit Exceeded");
            Some(([(header::RETRY_AFTER, seconds.to_string())], reply).into_response())
        }
        None if !world.lock().accepts(headers) => Some(error(401, "authError", "Invalid Credentials")),
        None if !world.lock().cloud.projects.iter().any(|known| known == project) => Some(not_found(project)),
        None => None,
    }
}

fn region_of(zone: &str) -> &str {
    zone.rsplit_once('-').map_or(zone, |(region, _)| region)
}

fn status(code: u16) -> StatusCode {
    StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

fn not_found(path: &str) -> Response {
    error(404, "notFound", &format!("The resource 'projects/{path}' was not found"))
}

fn error(code: u16, reason: &str, message: &str) -> Response {
    let detail = json!({"message": message, "domain": "global", "reason": reason});
    (status(code), Json(json!({"error": {"code": code, "message": message, "errors": [detail]}}))).into_response()
}
