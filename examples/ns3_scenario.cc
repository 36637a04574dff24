// An ordinary ns-3 LTE scenario under Remora's control: a macro, two picos, and eight UEs that walk and download.
// Start `remora serve`, then run: remora drive ns3 --scenario ns3_scenario.cc
#include "remora.h"

#include <ns3/applications-module.h>
#include <ns3/internet-module.h>
#include <ns3/point-to-point-module.h>

using namespace ns3;

int main()
{
    auto lte = CreateObject<LteHelper>();
    auto epc = CreateObject<PointToPointEpcHelper>();
    lte->SetEpcHelper(epc);
    lte->SetAttribute("PathlossModel", StringValue("ns3::LogDistancePropagationLossModel"));

    NodeContainer enbNodes(3), ueNodes(8), server(1);
    auto sites = CreateObject<ListPositionAllocator>();
    for (Vector site : {Vector(0, 0, 25), Vector(150, 0, 10), Vector(170, 40, 10)})
    {
        sites->Add(site);
    }
    MobilityHelper mobility;
    mobility.SetPositionAllocator(sites);
    mobility.Install(enbNodes);
    mobility.SetPositionAllocator("ns3::UniformDiscPositionAllocator", "X", DoubleValue(150), "rho", DoubleValue(70));
    mobility.SetMobilityModel("ns3::RandomWalk2dMobilityModel", "Bounds", StringValue("50|250|-100|100"));
    mobility.Install(ueNodes);

    NetDeviceContainer enbDevices = lte->InstallEnbDevice(enbNodes), ueDevices = lte->InstallUeDevice(ueNodes);
    enbDevices.Get(0)->GetObject<LteEnbNetDevice>()->GetPhy()->SetTxPower(43); // The others keep ns-3's 30 dBm.
    lte->AddX2Interface(enbNodes);

    InternetStackHelper().Install(NodeContainer(ueNodes, server));
    PointToPointHelper backbone;
    backbone.SetDeviceAttribute("DataRate", StringValue("10Gbps"));
    Ipv4AddressHelper("1.0.0.0", "255.0.0.0").Assign(backbone.Install(epc->GetPgwNode(), server.Get(0)));
    Ipv4StaticRoutingHelper().GetStaticRouting(server.Get(0)->GetObject<Ipv4>())->SetDefaultRoute("1.0.0.1", 1);
    Ipv4InterfaceContainer addresses = epc->AssignUeIpv4Address(ueDevices);
    lte->AttachToClosestEnb(ueDevices, enbDevices);

    for (uint32_t i = 0; i < ueNodes.GetN(); i++)
    {
        OnOffHelper download("ns3::UdpSocketFactory", InetSocketAddress(addresses.GetAddress(i), 1000));
        download.SetConstantRate(DataRate("8Mbps"), 1400);
        download.Install(server).Start(MilliSeconds(100));
    }
    PacketSinkHelper("ns3::UdpSocketFactory", InetSocketAddress(Ipv4Address::GetAny(), 1000)).Install(ueNodes);

    remora::Run(enbDevices, ueDevices); // In place of Simulator::Stop and Simulator::Run.
    Simulator::Destroy();
}
