//! Downloads, and entities that a client gives itself.

use super::*;

#[test]
fn a_file_is_downloaded_by_its_path_and_only_up_to_the_limit() {
    let mut bot = Bot::new();
    for form in [Form::File, Form::HugeFile] {
        bot.model.send_as(form, USER, GENERAL, "").unwrap();
    }
    let updates = bot.poll(0);
    let [small, huge] =
        [0, 1].map(|it| json!({"file_id": updates[it]["message"]["document"]["file_id"]}));
    assert_eq!(bot.refusal("getFile", huge), "file is too big");
    assert_eq!(
        bot.refusal("getFile", json!({"file_id": "x"})),
        "invalid file_id"
    );

    let found = bot.ok("getFile", small);
    let path = found["file_path"].as_str().unwrap();
    let mut get = |path: String| {
        let call = bot.start_at(&path, json!({}));
        bot.response(call).unwrap()
    };
    let file = get(format!("/file/bot{TOKEN}/{path}")).file.unwrap();
    assert_eq!(
        (json!(fingerprint(&file)), json!(file.len())),
        (found["file_unique_id"].clone(), found["file_size"].clone())
    );
    let escaped = TOKEN.replace(':', "%3A");
    assert_eq!(get(format!("/file/bot{escaped}/{path}")).status, 200);
    assert_eq!(get(format!("/file/bot1:wrong/{path}")).status, 401);
    assert_eq!(get(format!("/file/bot{TOKEN}/files/none")).status, 404);
    assert_eq!(get(format!("/bot{TOKEN}/downloadFile")).status, 404);
}

#[test]
fn entities_follow_their_text_as_it_is_trimmed_and_must_fit_it() {
    let mut bot = Bot::new();
    let bold = |offset, length| json!([{"type": "bold", "offset": offset, "length": length}]);
    let send = |entities| json!({"chat_id": CHAT, "text": "\n😀 a\n", "entities": entities});
    assert_eq!(
        bot.ok("sendMessage", send(bold(4, 2)))["entities"],
        bold(3, 1)
    );
    assert!(
        bot.refusal("sendMessage", send(bold(4, 3)))
            .contains("after the end")
    );
    assert!(
        bot.refusal("sendMessage", send(bold(2, 1)))
            .contains("splits")
    );
}
