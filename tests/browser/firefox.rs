//! The inbox's main path in Debian's Firefox.

use super::inbox::{play, serve};
use crate::support::*;

const NOTE: &str = "Paid already, \"bitte\" – 5 €";

#[tokio::test]
#[ignore = "needs Firefox, Node.js and `npm ci`"]
async fn a_person_enrols_approves_one_action_and_rejects_another_with_a_note() {
    let (gate, mut input) = serve(Project::new(), "", &["ben"]).await;
    let agent = gate.agent();
    let (paid, rejected) = (agent.refund("disputed-1", 20).await, agent.refund("disputed-2", 30).await);
    input["note"] = NOTE.into();
    play("firefox.js", &input).await;

    assert_is(&agent.now(&paid).await, "succeeded", "effect.done");
    assert_is(&agent.now(&rejected).await, "rejected", "approval.rejected");
    assert_eq!(agent.recorded(&rejected, "vote.cast").await[0]["vote"]["statement"]["note"], NOTE);
    assert_eq!((gate.tool.calls().len(), &gate.audit(&[]).await["admitted"]), (1, &json!(1)));
}
