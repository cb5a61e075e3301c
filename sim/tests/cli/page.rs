//! What `replay --html` puts into its page. `ci/page/browser.sh` tests the page in a browser.

use serde_json::Value;

use super::{ONE_MESSAGE, Workdir};

/// The page, and the run that it holds.
fn page_of(scenario: &str, flags: &str, code: i32) -> (String, Value) {
    let workdir = Workdir::with("one.toml", scenario);
    workdir
        .run(&format!("pinfall replay one.toml --html one.html {flags}"))
        .exits(code);
    let page = workdir.read("one.html");
    let (_, data) = page.split_once(r#"type="application/json">"#).unwrap();
    let run = serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap();
    (page, run)
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

#[test]
fn a_message_is_followed_from_its_step_to_its_reply_and_stays_text() {
    let markup = "</script><!--<b>";
    let other = "[[step]]\nat = '3s'\nsay = { session = 'alpha', text = 'other' }";
    let scenario = ONE_MESSAGE.replace("deploy", markup) + other;
    let (page, run) = page_of(&scenario, "", 0);
    assert!(!page.contains(markup));
    assert!(each(&run["chat"][0]["changes"]).any(|change| change["text"] == markup));

    let followed = each(&run["events"]).filter(|event| event[4][0] == 0);
    let story: String = followed.map(|event| event[3].as_str().unwrap()).collect();
    for part in [
        "step 1",
        "is journaled",
        "pinned",
        "admits",
        "calls sendMessage",
        "is sent",
    ] {
        assert!(story.contains(part), "no {part} in {story}");
    }
    assert!(!story.contains("other"), "{story}");
}

#[test]
fn a_crash_ends_a_band_of_leadership_and_a_violation_names_its_evidence() {
    let crash = "[[step]]\nat = '3500ms'\ncrash = { node = 'a', down = '250ms' }";
    let (_, run) = page_of(&format!("{ONE_MESSAGE}{crash}"), "", 0);
    let band = |kind: &str| {
        each(&run["bands"])
            .find(|band| band["kind"] == kind)
            .unwrap()
    };
    assert_eq!(
        run["lanes"][band("down")["lane"].as_u64().unwrap() as usize],
        "a"
    );
    assert_eq!(
        [
            &band("leader")["to"],
            &band("down")["from"],
            &band("down")["to"]
        ],
        [3.5, 3.5, 3.75]
    );

    let (_, run) = page_of(ONE_MESSAGE, "--without pin-before-admit", 1);
    let evidence = run["problems"][0]["evidence"][0].as_u64().unwrap() as usize;
    assert!(run["events"][evidence][3].to_string().contains("admits"));
}
